"""Which label belongs to which row."""
