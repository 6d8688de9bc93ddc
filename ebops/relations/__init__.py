"""What features say about labels: the protocol, one module for each kind of relation, and the choice among them."""
