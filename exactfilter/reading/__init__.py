"""Files and DataFrames, as people keep them, to samples, base measures and values. `readers` is the way in."""
