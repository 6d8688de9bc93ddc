"""Candidates, one-to-one probabilities and decisions, under any likelihood."""
