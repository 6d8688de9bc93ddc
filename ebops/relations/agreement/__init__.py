"""Two records of one thing: columns correspond in order, and agreement weighs more the rarer the value."""
