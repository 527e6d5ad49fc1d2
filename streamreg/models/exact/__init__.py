"""The parts of the exact estimators."""
