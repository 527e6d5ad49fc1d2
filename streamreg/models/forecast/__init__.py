"""`Forecaster` and its parts."""
