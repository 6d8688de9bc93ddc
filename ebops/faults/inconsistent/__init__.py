"""Learnt rules that are broken in a way that is no other fault."""
