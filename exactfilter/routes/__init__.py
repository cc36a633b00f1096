"""Ways to compute a likelihood or a moment, their costs, and the choice between them."""
