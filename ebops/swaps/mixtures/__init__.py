"""Unscrambling by one density of numbers: the paper's Gaussian, and the mixtures that ebops 0.1 stored."""
