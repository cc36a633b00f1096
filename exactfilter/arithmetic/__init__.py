"""Symbolic, rational and ball arithmetic behind one interface, so that each formula is written once."""
