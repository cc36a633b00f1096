"""Random draws. The algorithms are exact in law, and run in doubles: nothing here is a proven digit."""
