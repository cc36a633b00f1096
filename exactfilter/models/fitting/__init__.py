"""Maximum likelihood: where to look, the search, and its result."""
