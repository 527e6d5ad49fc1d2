"""The settings of a run, and the model and sources that they stand for."""
