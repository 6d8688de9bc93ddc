"""Features are a linear function of the labels, plus noise."""
