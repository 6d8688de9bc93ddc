"""A table's rules: their kinds, the search for them, and what a batch that breaks them is guilty of."""
