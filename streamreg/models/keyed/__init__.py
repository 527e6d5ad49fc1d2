"""The parts of `PerKey` and `FixedEffects`."""
