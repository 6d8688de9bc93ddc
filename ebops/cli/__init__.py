"""The `ebops` command."""
