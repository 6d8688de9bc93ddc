"""Two texts about one thing: they share words anywhere in their cells, and a word weighs more the rarer it is."""
