"""Files, warehouses, the history of runs, and artifacts."""
