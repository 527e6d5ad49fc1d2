"""The steps that a run's terms stand for."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from streamreg.engine.config.settings import Settings, flag
from streamreg.engine.config.values import spelled
from streamreg.errors import UsageError, as_usage_error
from streamreg.formula import parse
from streamreg.models.protocol import Model, lag_terms_of, step_of, steps_of
from streamreg.sources.source import Fields


def term_steps(settings: Settings, fields: Fields, after_others: bool) -> list[Any]:
    """They follow `OneHot`, whose cap on the categories then holds for products too."""
    if not (fields.terms or fields.target_term):
        return []
    from streamreg.features import Terms, TransformTarget

    steps: list[Any] = []
    if fields.terms:
        for name, example in ("poly", "km^2 and km*zone"), ("lags", "lag(km,1)"):
            if (getattr(settings, name) or 0) > (name == "poly") and not settings.own_model:
                raise UsageError(f"{flag(name)} does not go with terms; write such as {example}")
        nodes = list(map(parse, fields.terms))
        read = {name for node in nodes if node.function for name, _ in node.columns()}
        # A user's step may have dropped a listed column, or have made another.
        nodes = [node for node in nodes if node.function or node.name in read or not after_others]
        with as_usage_error():
            terms = Terms(
                [node.text for node in nodes],
                target=fields.targets,
                timezone=settings.timezone,
                holidays=settings.holidays,
                keep_others=after_others,
            )
        _check_inputs(terms, fields)
        steps.append(terms)
    if fields.target_term:
        steps.append(TransformTarget(parse(fields.target_term).function))
    return steps


def _check_inputs(terms: Any, fields: Fields) -> None:
    """Refuse at once what would reject every row."""
    for term in terms._all_terms:
        if term._needs_time and not (term._dated or fields.time):
            raise UsageError(f"{term.name} is a lag in time, so it needs --time COLUMN")
        part = term._parts[0].name if len(term._parts) == 1 else None
        if part in fields.categorical:
            wanted = "times" if term._dated else "numbers"
            raise UsageError(f"{term.name} takes {wanted}, and {part} holds categories")


def as_left_by_a_run(settings: Settings, kept: Fields, wanted: Fields) -> Fields:
    """`kept`, the columns of a user's model that has learned, with the terms that are `wanted`.

    A run leaves the steps of its terms in a pipeline, but cannot leave them in a bare model.
    """
    steps = steps_of(settings.own_model)
    present = set(map(repr, steps))
    # Whether other steps came before them in the first run is no longer known.
    needed = (term_steps(settings, wanted, after_others) for after_others in (True, False))
    if any(present.issuperset(map(repr, each)) for each in needed):
        return replace(kept, terms=wanted.terms, target_term=wanted.target_term)
    terms = spelled((*filter(None, [wanted.target_term]), *wanted.terms))
    cure = (
        "Give the features and target that it was learned with, or begin with a new model."
        if steps
        else "A run cannot leave them in a model that is no pipeline. To go on from one run to "
        "the next, give each the same state=, or begin with Terms([...]) | model."
    )
    raise UsageError(f"the given model has learned already, and has no steps for {terms}. {cure}")


def term_differences(
    settings: Settings, model: Model, kept: Fields, wanted: Fields, as_it_is: bool
) -> list[tuple[str, object, object]]:
    """The settings of terms, each as `model` was learned with it and as it is now."""
    terms, transform = step_of(model, "Terms"), step_of(model, "TransformTarget")
    ours = settings.own_model is None
    differences: list[tuple[str, object, object]] = []
    before = kept.terms or (tuple(terms.terms) if terms and ours else ())
    if wanted.features is not None and set(before) != set(wanted.terms):
        differences.append(("features", before or kept.features, wanted.terms or wanted.features))
    function = transform.function if transform and (ours or kept.target_term) else ""
    given = parse(wanted.target_term).function if wanted.target_term else ""
    if function != given and (given or kept.target_term or not as_it_is):
        differences.append(("target", kept.target_term or kept.targets, settings.target))
    for name in ("timezone", "holidays") if terms and (ours or kept.terms) else ():
        differences.append((name, getattr(terms, name), getattr(settings, name)))
    return differences


def first_lag(fields: Fields, model: Model | None) -> str | None:
    """The name of a term that depends on the order of the rows, if there is one."""
    if model is not None:
        return next((str(lag.name) for lag in lag_terms_of(model)), None)
    return next((text for text in fields.terms if "lag(" in text), None)
