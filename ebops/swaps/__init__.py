"""Which value belongs in which column."""
