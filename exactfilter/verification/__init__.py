"""Checks of the theory, of a user's conjecture, and of another program's numbers."""
