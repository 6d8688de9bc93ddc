"""Columns that are in each other's place throughout a run of rows."""
