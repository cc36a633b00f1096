"""Exact filtering for hidden Markov models whose signal is a random probability measure."""
