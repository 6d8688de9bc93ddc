"""Watch a warehouse's tables from run to run: what to read, what to compare it with, and what people decided."""
