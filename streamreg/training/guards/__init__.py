"""Checks that stand between a run's source and its model. Their state is in the checkpoint."""

from streamreg.training.guards.order import OrderGuard
from streamreg.training.guards.values import ValueGuard

__all__ = ["OrderGuard", "ValueGuard"]
