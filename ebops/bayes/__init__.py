"""Empirical Bayes: the noise, the two score estimators and their mixture."""
