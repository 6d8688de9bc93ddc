"""What runs publish, and the patches made from it."""
