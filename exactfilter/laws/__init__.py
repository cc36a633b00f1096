"""The laws that a model gives for the signal, and the run that holds one for each time."""
