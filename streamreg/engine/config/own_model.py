"""A model that the user brings, from Python or by `--model package.module:name`."""

from __future__ import annotations

import importlib
import pickle
import sys
from dataclasses import replace
from functools import reduce
from typing import Any

from streamreg.engine.config.keys import key_option, no_key_column
from streamreg.engine.config.models import absorbing, shape_of
from streamreg.engine.config.settings import Settings, flag
from streamreg.engine.config.values import spelled
from streamreg.errors import UsageError
from streamreg.models import MultiTargetRegression
from streamreg.models.exact.least_squares import READING_OPTIONS
from streamreg.models.protocol import (
    absorbs,
    as_model,
    estimator_of,
    is_keyed,
    pooled_of,
    steps_of,
    takes_keys,
)
from streamreg.models.river_model import RiverModel

# The settings that add a part to a model, and so need not be the model's own.
_ADDING = ("poly", "lags")


def with_own_model(settings: Settings) -> Settings:
    """`settings` with the user's model in `own_model`, and the settings that it stands for."""
    own = settings.own_model
    if own is None and ":" not in (settings.model or ""):
        return settings
    model = as_model(_imported(settings.model or "") if own is None else own)
    if settings.absorb and not absorbs(model):
        from streamreg.restore import assemble

        steps = steps_of(model)
        model = assemble(model, steps, absorbing(estimator_of(model), settings))
    elif absorbs(model) and not settings.absorb:
        # Its methods take `key=`, so that names its column as well.
        settings = replace(settings, absorb=settings.key, key=None)
    shape = shape_of(model)
    shape |= {name: getattr(pooled_of(model), name, None) for name in READING_OPTIONS}
    # A run rejects a record that lacks a value, unless it is told otherwise.
    if shape["missing"] == "raise" or (shape["missing"] is None and settings.missing != "impute"):
        shape["missing"] = settings.missing
    for name, value in shape.items():
        given = None if name == "model" else getattr(settings, name)
        if name in _ADDING and value in (None, 1) and not isinstance(model, RiverModel):
            shape[name] = given
        elif given and given != value:
            raise UsageError(
                f"{flag(name)} is {spelled(given)}, but {spelled(value or None)} in the model that "
                "was given. Set it there, and leave the option out."
            )
    return replace(settings, own_model=model, **shape)


def check_own_model(settings: Settings) -> None:
    """Refuse now what would fail only after some work."""
    model = settings.own_model
    if model is None:
        return
    if isinstance(pooled_of(model), MultiTargetRegression) != (len(settings.target) > 1):
        raise UsageError(
            f"--target is {spelled(settings.target)}; a MultiTargetRegression takes several, and "
            "any other model one"
        )
    if takes_keys(model) and not (settings.key or settings.absorb):
        raise no_key_column(model, "what was given", flag(key_option(model)))
    if settings.key and not is_keyed(model) and model.n:
        raise UsageError("--key needs a model that has learned nothing, or a PerKey")
    if isinstance(model, RiverModel):
        _check_river(settings, model)


def _check_river(settings: Settings, model: RiverModel) -> None:
    kind = type(model.regressor).__name__
    for name in "key", "spark", *(() if model.takes_weight else ("weight",)):
        if getattr(settings, name):
            raise UsageError(f"{flag(name)} does not work with a {kind}; leave it out")
    if not (settings.state or settings.save):
        return
    if not settings.allow_pickle:
        raise UsageError(
            f"a {kind} can be saved only as a pickle, which runs code when it is opened. Pass "
            "allow_pickle=True or --allow-pickle if nobody else can write to --state or --save."
        )
    try:
        pickle.dumps(model.regressor)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise UsageError(
            f"the {kind} cannot be pickled: {error}. Define its functions at the top of a module."
        ) from error


def _imported(reference: str) -> Any:
    """The model of that name, or what the function or class of that name returns."""
    module, _, name = reference.partition(":")
    # An installed command does not look in the working directory, where a user's module is.
    if "" not in sys.path:
        sys.path.append("")
    try:
        found = reduce(getattr, name.split("."), importlib.import_module(module))
        is_model = hasattr(found, "learn_one") and not isinstance(found, type)
        return found() if callable(found) and not is_model else found
    except Exception as error:
        raise UsageError(f"--model {reference} failed: {type(error).__name__}: {error}") from error
