"""One cause that moves many rows: shifts, dropped rows and sorts."""
