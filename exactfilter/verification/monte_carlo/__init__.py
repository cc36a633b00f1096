"""Statistical tests of random output against proven values."""
