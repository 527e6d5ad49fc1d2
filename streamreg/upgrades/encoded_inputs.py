"""A pipeline notes the text columns that reached it as `column=category` features."""

from __future__ import annotations

from typing import Any

from streamreg.upgrades.registry import upgrades


@upgrades("Pipeline", from_version=1)
def add_encoded(options: dict[str, Any], state: dict[str, Any]) -> None:
    """Version 1 took such features for numbers. They are among its inputs, and so stay numbers."""
    state["encoded"] = []
