"""The filter and the smoother, for every family of states."""
