"""The kinds of column: read from a table as numbers, and written back exactly."""
