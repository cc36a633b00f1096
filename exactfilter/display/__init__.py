"""Tables and plots of plain values. Nothing here knows about models."""
