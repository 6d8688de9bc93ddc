"""Users' files as tables."""
