"""Tables and plots of plain values, and writing them to files. Nothing here knows about models."""
