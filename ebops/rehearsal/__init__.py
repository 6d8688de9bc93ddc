"""Damage copies of a table in known ways, and see what ebops makes of them."""
