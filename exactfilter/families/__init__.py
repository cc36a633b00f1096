"""Families of states: what the filter holds between steps, and how each step changes it."""
