"""Duals: processes on count vectors that give the weights of the prediction operator."""
