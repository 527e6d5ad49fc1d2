"""Gives a saved model the user's code again, by filling the user's own model from it."""

from __future__ import annotations

from typing import Any

from streamreg.errors import UsageError
from streamreg.features import Lags, OneHot, Pipeline, Polynomial, Terms, TransformTarget
from streamreg.features.step import SavedStep
from streamreg.models.exact.least_squares import READING_OPTIONS
from streamreg.models.protocol import Model, estimator_of, is_exact, is_keyed, pooled_of, steps_of
from streamreg.models.river_model import RiverModel
from streamreg.state import Stateful

_ADDED_BY_RUNS = (Lags, Polynomial, OneHot, Terms, TransformTarget)


def missing_code(model: Model | None) -> str | None:
    """The name of a part of a saved model that only its user can bring."""
    if isinstance(model, RiverModel) and model.regressor is None:
        return model.name
    return next((step.name for step in steps_of(model) if isinstance(step, SavedStep)), None)


def restore(own: Any, saved: Any, owner: object, allow_pickle: bool) -> Model:
    """`own`, holding all that `saved` has learned.

    A run may have put steps after the user's, or a model for each key round the estimator. The
    result has those too, so it is another object if `own` is a bare estimator.
    """
    own_steps, steps = steps_of(own), steps_of(saved)
    estimator, learned = estimator_of(own), estimator_of(saved)
    added, keyed = steps[len(own_steps) :], is_keyed(saved) and not is_keyed(own)
    pairs = [*zip(own_steps, steps, strict=False), (estimator, learned.model if keyed else learned)]
    if (
        len(steps) < len(own_steps)
        or not all(isinstance(step, _ADDED_BY_RUNS) for step in added)
        or any(_shape(ours) != _shape(theirs) for ours, theirs in pairs)
    ):
        raise UsageError(
            f"the model is {own!r}, but {owner} holds {saved!r}. Give the same model, with the "
            "same options, or begin a new one in another file or folder."
        )
    if isinstance(saved, RiverModel):
        if not allow_pickle:
            raise UsageError(
                f"{owner} holds a pickle, which can run any code. "
                "Pass allow_pickle=True or --allow-pickle if you trust it"
            )
        saved.unpickle_into(own.regressor)
        return saved
    if is_exact(own):
        learned.reconfigure(**{name: getattr(pooled_of(own), name) for name in READING_OPTIONS})
    for ours, theirs in pairs[:-1] if keyed else pairs:
        ours._set_state(theirs._get_state())
    model = assemble(own, [*own_steps, *added], learned if keyed else estimator)
    if isinstance(model, Pipeline):
        model._set_state(saved._get_state())
    return model


def assemble(own: Any, steps: list[Any], estimator: Any) -> Model:
    """These parts as one model. A user's own pipeline becomes it, so that the user holds it."""
    if isinstance(own, Pipeline):
        own._assemble(steps, estimator)
        return own
    return Pipeline(steps, estimator) if steps else estimator


def _shape(part: Any) -> Any:
    """Its kind, and the options that cannot change once it has learned."""
    if not isinstance(part, Stateful):
        return part
    part = part._saved_form()
    free = {"max_keys", *(READING_OPTIONS if is_exact(part) else ())}
    options = part._get_options()
    return type(part), {name: _shape(value) for name, value in options.items() if name not in free}
