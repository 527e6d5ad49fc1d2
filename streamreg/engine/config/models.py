"""From settings to a model, and from a saved model back to the settings that it stands for."""

from __future__ import annotations

from math import comb
from typing import Any

from streamreg.engine.config.forecasts import build_forecaster
from streamreg.engine.config.settings import Settings, flag
from streamreg.engine.config.terms import term_steps
from streamreg.errors import UsageError, as_usage_error
from streamreg.kernels.base.limits import MAX_ADAPTIVE_FEATURES, MAX_EXACT_FEATURES
from streamreg.models import LMS, AdaptiveRegression, LinearRegression, MultiTargetRegression
from streamreg.models.exact.least_squares import READING_OPTIONS, SOLVER_OPTIONS, LeastSquares
from streamreg.models.per_key import DEFAULT_MAX_KEYS, PerKey
from streamreg.models.protocol import (
    Model,
    absorbs,
    categories_of,
    estimator_of,
    has_terms,
    has_user_steps,
    is_adaptive,
    is_forecaster,
    is_keyed,
    lags_of,
    pooled_of,
    step_of,
    steps_of,
)
from streamreg.models.river_model import RiverModel
from streamreg.sources.source import Fields

DEFAULT_MAX_CATEGORIES = 1000

_MODEL_NAMES: dict[type, str] = {
    LMS: "lms",
    AdaptiveRegression: "adaptive",
    RiverModel: "river",
}
_EXACT_ONLY = ("half_life", "window", "standardize", "solver", "positive")
_UNTUNED = {"l1": 0.0, "l2": 0.0, "standardize": False, "solver": "qr"}
_UNTUNED |= {"positive": False, "missing": "raise"}


def build_model(settings: Settings, fields: Fields) -> Model:
    """The bare estimator, unless the columns or the settings call for features."""
    own = settings.own_model
    terms = term_steps(settings, fields, after_others=bool(steps_of(own)))
    if isinstance(own, RiverModel):
        if terms:
            raise UsageError("terms are for streamreg's own models; use river's transformers")
        return own
    if settings.model == "forecast":
        if terms:
            raise UsageError("--model forecast makes its own terms; give it plain columns")
        return build_forecaster(settings)
    model: Model = build_estimator(settings, fields.targets)
    numeric = len(set(fields.features or ()) - set(fields.categorical)) * (1 + (settings.lags or 0))
    if not (numeric or own) and fields.categorical and (settings.lags or (settings.poly or 1) > 1):
        raise UsageError("--lags and --poly work on numeric features, and there are none")
    width = comb(numeric + (settings.poly or 1), numeric) - 1
    cap = settings.max_categories or DEFAULT_MAX_CATEGORIES
    if not (isinstance(pooled_of(model), LMS) or has_user_steps(own)):
        adaptive, text = is_adaptive(model), len(fields.categorical)
        most = MAX_ADAPTIVE_FEATURES if adaptive else MAX_EXACT_FEATURES
        # Each text column needs a place for one category and one for <other>.
        if width + 2 * text > most:
            raise UsageError(
                f"these settings make {width + 2 * text:,} features or more, and an "
                f"{'adaptive' if adaptive else 'exact'} model takes {most:,}. "
                f"Use fewer, or --model lms."
            )
        if text and not settings.max_categories:
            cap = min(cap, (most - width) // text - 1)
    if settings.key and not is_keyed(model):
        max_keys = settings.max_keys or DEFAULT_MAX_KEYS
        model = PerKey(model, max_keys=max_keys, expire_after=settings.key_expiry)
    if not (own or terms or fields.categorical or settings.lags or (settings.poly or 1) > 1):
        return model

    from streamreg.features import Lags, OneHot, Polynomial
    from streamreg.restore import assemble

    steps: list[Any] = steps_of(own)
    if settings.lags and not lags_of(own):
        steps.append(Lags(settings.lags))
    if (settings.poly or 1) > 1 and not step_of(own, "Polynomial"):
        steps.append(Polynomial(settings.poly or 1))
    if fields.categorical and not step_of(own, "OneHot"):
        # A user's step may drop a column of text, or make another.
        columns = None if has_user_steps(own) or has_terms(own) else list(fields.categorical)
        steps.append(OneHot(columns, max_categories=cap))
    # An earlier run that learned nothing has left its terms in a user's own pipeline.
    steps += [term for term in terms if repr(term) not in map(repr, steps)]
    with as_usage_error():
        return assemble(own, steps, model)


def build_estimator(settings: Settings, targets: tuple[str, ...]) -> Any:
    if settings.own_model is not None:
        return estimator_of(settings.own_model)
    if settings.model == "forecast":
        return build_forecaster(settings)
    estimator = _named_estimator(settings, targets)
    return absorbing(estimator, settings) if settings.absorb else estimator


def absorbing(estimator: Any, settings: Settings) -> Any:
    """The fixed effects that --absorb makes of a linear regression."""
    from streamreg.models.fixed_effects import FixedEffects

    if type(estimator) is not LinearRegression or estimator.n:
        raise UsageError(
            "--absorb fits exact least squares to one target; it takes no other --model, and "
            "from Python only a FixedEffects or a new LinearRegression"
        )
    options, usual = estimator._get_options(), LinearRegression()._get_options()
    for name in options.keys() - FixedEffects()._get_options().keys():
        if options.pop(name) != usual[name]:
            given = flag("no_intercept" if name == "fit_intercept" else name)
            raise UsageError(f"{given} does not work with --absorb; leave one of them out")
    return FixedEffects(cluster=settings.cluster or "auto", **options)


def _named_estimator(settings: Settings, targets: tuple[str, ...]) -> Any:
    options: dict[str, Any] = {"fit_intercept": not settings.no_intercept}
    for name in (*_EXACT_ONLY, "l1", "l2", "huber", "learning_rate"):
        if value := getattr(settings, name):
            options[name] = value
    if settings.missing and settings.model in (None, "ols"):
        options["missing"] = settings.missing
    elif settings.missing == "impute":
        raise UsageError(f"--missing impute is for exact models, not --model {settings.model}")
    if settings.model == "adaptive":
        for name in ["no_intercept"] if not options.pop("fit_intercept") else options:
            raise UsageError(f"--model adaptive tunes itself and takes no {flag(name)}")
        if len(targets) > 1:
            raise UsageError("--model adaptive takes one target; start a run for each")
        return AdaptiveRegression()
    kind: Any = LinearRegression
    if settings.model == "lms":
        kind = LMS
        for name in options.keys() & _EXACT_ONLY:
            raise UsageError(f"{flag(name)} is for exact models, not --model lms")
        if "auto" in (settings.l1, settings.l2):
            raise UsageError("--model lms cannot choose its own penalty; give a number")
    elif settings.learning_rate:
        raise UsageError("--learning-rate is for --model lms; an exact model has none")
    if len(targets) > 1:
        if kind is LMS or settings.huber:
            raise UsageError("--model lms and --huber take one target; start a run for each")
        kind, options["target_names"] = MultiTargetRegression, targets
    with as_usage_error():
        return kind(**options)


def retune(model: Model, settings: Settings, keep_unset: bool) -> None:
    """Apply the settings that only say how an exact fit is read from its state."""
    estimator = estimator_of(model)
    if is_keyed(model) and settings.max_keys:
        estimator.max_keys = settings.max_keys
    if not isinstance(pooled_of(model), LeastSquares):
        return
    given = {name: getattr(settings, name) for name in READING_OPTIONS}
    given = {name: v for name, v in given.items() if v is not None and v is not False}
    with as_usage_error():
        estimator.reconfigure(**(given if keep_unset else _UNTUNED | given))


def shape_of(model: Model) -> dict[str, Any]:
    """The settings that `model` was learned with and cannot change, by name."""
    estimator, polynomial, lags = pooled_of(model), step_of(model, "Polynomial"), lags_of(model)
    options = estimator._get_options()
    fixed = ["half_life", "window", "huber", "learning_rate"]
    if not isinstance(estimator, LeastSquares):
        fixed += SOLVER_OPTIONS
    names = (name for kind, name in _MODEL_NAMES.items() if isinstance(estimator, kind))
    shape = {
        "model": "forecast" if is_forecaster(estimator) else next(names, "ols"),
        "no_intercept": not options.get("fit_intercept", True),
        "poly": polynomial.degree if polynomial else 1,
        "lags": lags.lags if lags else None,
        **{name: options.get(name) for name in fixed},
    }
    if is_keyed(model):
        shape["key_expiry"] = estimator_of(model).expire_after
    if is_forecaster(model):
        shape |= options
    if absorbs(model):
        shape["cluster"] = estimator.cluster is True
    if one_hot := step_of(model, "OneHot"):
        shape["max_categories"] = one_hot.max_categories
    return shape


def inputs_of(model: Model) -> Fields:
    """The columns that a model from Python reads. `features` is None if they have no names."""
    targets = tuple(map(str, getattr(estimator_of(model), "target_names", ())))
    names = getattr(model, "input_names", model.feature_names)
    if is_forecaster(model) and all(isinstance(name, str) for name in names):
        return Fields((), tuple(names), tuple(categories_of(model)), settled=True, forecasts=True)
    if not (names or has_terms(model)) or not all(isinstance(name, str) for name in names):
        return Fields(targets)
    if has_user_steps(model) or has_terms(model):
        # What reaches OneHot says nothing of which inputs are text, so the records must.
        return Fields(targets, tuple(names), tuple(c for c in categories_of(model) if c in names))
    return Fields(targets, tuple(names), tuple(categories_of(model)), settled=True)
