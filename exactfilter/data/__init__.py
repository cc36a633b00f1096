"""Samples at times, from mappings and from tables."""
