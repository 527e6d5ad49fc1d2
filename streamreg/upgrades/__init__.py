"""Brings what an earlier release saved up to date. Importing a module here registers its steps."""

from streamreg.upgrades.registry import upgrade

__all__ = ["upgrade"]
