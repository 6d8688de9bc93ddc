"""Which columns to look at, in a table that comes with no column names."""
