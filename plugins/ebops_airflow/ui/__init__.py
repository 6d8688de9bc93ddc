"""What the API server shows: the overview, a page for each table, and the tasks' reports."""
