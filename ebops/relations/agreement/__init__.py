"""Two records of one thing: each column is compared with its counterpart, and a rare value weighs more."""
