"""A user's own generator, and its duality with a jump process on counts."""
