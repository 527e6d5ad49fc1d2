"""A run whose labels come from a source of their own."""

from streamreg.engine.late.loop import JoinEngine

__all__ = ["JoinEngine"]
