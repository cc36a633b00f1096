"""Models, and the laws that they give for the signal."""
