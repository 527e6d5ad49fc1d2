"""Recursive least squares, on one factored state."""
