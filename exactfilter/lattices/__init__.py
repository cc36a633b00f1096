"""Sets of states in order of level, and the two ways to thin weights on them."""
