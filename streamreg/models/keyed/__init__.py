"""The parts of `PerKey`."""
