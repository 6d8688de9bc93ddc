"""The table's exact rules as a relation: a label belongs to the rows with which it keeps them."""
