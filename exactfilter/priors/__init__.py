"""Priors: the law of the random measure at one time, through the probabilities of samples from it."""
