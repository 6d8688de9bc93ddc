"""Tables in, results out: one file a stage."""
