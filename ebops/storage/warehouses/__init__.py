"""Reading and writing warehouse tables."""
