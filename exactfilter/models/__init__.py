"""The public models: their runs, panels, derivatives and fits."""
