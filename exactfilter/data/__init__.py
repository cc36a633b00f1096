"""Samples, and the times at which they were taken."""
