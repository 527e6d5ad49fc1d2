"""The keys of a saved model, as the command reads them from records."""

from __future__ import annotations

from typing import Any

from streamreg.errors import UsageError, as_usage_error
from streamreg.models.protocol import Model, absorbs, estimator_of, takes_keys


def key_option(model: Model | None) -> str:
    """The setting of a run that names the column of this model's keys."""
    return "absorb" if absorbs(model) else "key"


def no_key_column(model: Model, owner: object, option: str) -> UsageError:
    each = "an intercept" if absorbs(model) else "a model"
    return UsageError(f"{owner} has {each} for each key; give their column as {option} COLUMN")


def spell_keys(model: Model, owner: object) -> None:
    """Records give keys as text, so those of a model from Python become text too."""
    if takes_keys(model):
        with as_usage_error(f"the keys of {owner} cannot be read as text: "):
            estimator_of(model)._rename_keys(_as_text)


def _as_text(key: Any) -> str:
    if isinstance(key, bytes):
        return key.decode()
    if isinstance(key, bool):
        return str(key).lower()
    return str(int(key) if isinstance(key, float) and key.is_integer() else key)
