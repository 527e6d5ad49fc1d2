"""Brings what an earlier release saved up to date. Importing a module here registers its steps."""

from streamreg.upgrades import binary_features, clock, encoded_inputs, error_scales, exact_fits
from streamreg.upgrades.registry import upgrade

__all__ = ["binary_features", "clock", "encoded_inputs", "error_scales", "exact_fits", "upgrade"]
