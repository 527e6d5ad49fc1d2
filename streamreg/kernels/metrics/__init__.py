"""Sums of errors, and the extremes of columns."""
