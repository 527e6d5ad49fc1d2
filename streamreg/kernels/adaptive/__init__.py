"""The model that tunes itself."""
