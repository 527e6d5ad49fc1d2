"""The options of `streamreg run` that would cure each fault, for the model at hand."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from streamreg.engine.checkpoint.saved import Saved
from streamreg.engine.config.settings import flag
from streamreg.formula import Node, parse
from streamreg.models.protocol import (
    absorbs,
    has_user_steps,
    imputes,
    is_exact,
    is_forecaster,
    lags_of,
    pooled_of,
    step_of,
)
from streamreg.models.river_model import RiverModel
from streamreg.plots.canvas import figure
from streamreg.report.checks import Bend, Noise, growing_noise
from streamreg.report.residuals import Residuals, tamed
from streamreg.table import Floats

MOST_CODES = 31
MOST_LAGGED = 20
_NOT_ADAPTIVE = ["half_life", "window", "huber", "l1", "l2", "standardize", "positive"]
_NOT_ADAPTIVE += ["learning_rate", "solver"]


@dataclass(frozen=True)
class Cure:
    words: str
    options: dict[str, str] = field(default_factory=dict)
    """Each takes the place of the run's own option of that name."""
    without: tuple[str, ...] = ()
    formula: str = ""
    """Of a column that the user must add."""


class Cures:
    def __init__(self, saved: Saved, target: str, keys: int = 1) -> None:
        """`keys` is the number of keys that share the stream's rows, each with its own model."""
        self._model, self._fields, self._target = saved.model, saved.fields, target
        self._keys = keys
        terms, transform = step_of(saved.model, "Terms"), step_of(saved.model, "TransformTarget")
        self.transform: str | None = transform.function if transform else None
        self._columns = [str(name) for name in saved.fields.features or ()]
        listed = saved.fields.terms or (terms.terms if terms else ())
        self._listed = list(listed) or [Node(name).text for name in self._columns]
        self._is_river = isinstance(saved.model, RiverModel)

    def bend(self, bend: Bend, x: Floats) -> Cure:
        name = Node(str(bend.name)).text
        if self._is_river:
            return Cure(f"Give the regressor a curve of {bend.name}, or use a tree.")
        terms, without = self._as_terms()
        reading = [term for term in terms if str(bend.name) in dict(parse(term).columns())]
        is_code = len(np.unique(x)) <= MOST_CODES and not (x % 1).any()
        if is_code and reading == [name] and not bend.is_parabola:
            codes = [*self._fields.categorical, str(bend.name)]
            words = f"Give each value of {bend.name} a coefficient of its own."
            return Cure(words, {"--categorical": ",".join(map(_quoted, codes))})
        curve = f"spline({name})"
        if bend.is_parabola and name in terms and f"{name}^2" not in terms:
            return self._adding([f"{name}^2"], f"Add the term {name}^2.")
        if any(term.startswith(f"spline({name}") for term in terms):
            knots = np.unique(np.quantile(x, np.linspace(0, 1, 21)))
            spelled = dict.fromkeys(_plain(knot, np.ptp(x) / 1000) for knot in knots)
            curve = f"spline({name},{','.join(spelled)})"
            terms = [term for term in terms if not term.startswith(f"spline({name}")]
        options = {"--features": ",".join([*terms, curve])}
        return Cure(f"Add a curve in {bend.name}.", options, without)

    def lags(self, rows: Residuals | None) -> Cure:
        """With errors eₜ = ρ·eₜ₋₁ + noise, y depends on the last target and the last inputs."""
        target = Node(self._target).text
        if is_forecaster(self._model):
            return self._not_forecasting(1, "Predict from the latest target instead.")
        if self._is_river:
            return Cure("Add the previous target to each record, as a feature.")
        terms, _ = self._as_terms()
        target = f"{self.transform}({target})" if self.transform else target
        back = next(k for k in range(1, len(terms) + 2) if f"lag({target},{k})" not in terms)
        text, numeric = set(self._fields.categorical), []
        for node in map(parse, terms):
            node = node.parts[0] if node.function == "spline" else node
            functions = {part.function for part in node.walk()}
            if functions <= {"", "*", "^", "log", "log1p", "sqrt"}:
                numeric += [node] * text.isdisjoint(dict(node.columns()))
        order = {str(name): k for k, name in enumerate(rows.inputs if rows else ())}
        numeric.sort(key=lambda node: order.get(next(node.columns())[0], len(order)))
        lagged = [target, *(node.text for node in numeric[:MOST_LAGGED])]
        # The errors of real streams remember more than one row, and a second lag takes that up.
        new = [*(f"lag({term},{back})" for term in lagged), f"lag({target},{back + 1})"]
        words = "Add the previous two targets" + " and the previous inputs" * bool(numeric)
        words += ", if each target is known by the time of the next prediction."
        return self._adding(new, words)

    def seasonal(self) -> Cure:
        """For a forecaster, which has no option to tune."""
        series = getattr(self._model, "models", {None: self._model})
        season = next((each.seasons[0] for each in series.values() if each.seasons), 1)
        return self._not_forecasting(season, "Predict from the target of a season ago instead.")

    def _not_forecasting(self, back: int, words: str) -> Cure:
        term = f"lag({Node(self._target).text},{back})"
        options = {"--model": "adaptive", "--features": ",".join([*self._listed, term])}
        return Cure(words, options, ("--horizon",))

    def forgetting(self, rows: int) -> Cure:
        """`rows` is how many the drift was seen in."""
        model, estimator = self._model, pooled_of(self._model)
        if self._is_river or has_user_steps(model):
            return Cure("Use an estimator that forgets, such as AdaptiveRegression().")
        several = len(self._fields.targets) > 1
        through_origin = not getattr(estimator, "fit_intercept", True)
        if not (absorbs(model) or imputes(model) or several or through_origin):
            usual = {"solver": "qr"}
            options = estimator._get_options()
            used = [n for n in _NOT_ADAPTIVE if options.get(n) and options[n] != usual.get(n)]
            words = "Use the model that follows drift by itself."
            return Cure(words, {"--model": "adaptive"}, tuple(map(flag, used)))
        if not is_exact(model):
            return Cure("Use an exact model with a half-life.")
        span = max(rows / self._keys / 200, 3 * len(model.feature_names), 10)
        if isinstance(own := estimator.half_life, int | float):
            span = min(span, own / 2)
        without = ("--window",) * isinstance(estimator.window, int | float | timedelta)
        return Cure(
            "Let the model forget.", {"--half-life": f"{float(f'{span:.1g}'):.0f}"}, without
        )

    def learning_on(self, rows: int) -> Cure:
        """For a model that was right for its own rows, and is wrong for later ones."""
        if not self.forgets:
            return self.forgetting(rows)
        return Cure("Let the model go on learning: give it these files, with streamreg run --init.")

    def shrinking(self) -> Cure:
        """For a model that is worse than the mean."""
        if is_forecaster(self._model):
            return Cure("Let it learn more: its forecasts are usable after two seasons.")
        if not getattr(pooled_of(self._model), "fit_intercept", True):
            return Cure("Give the model an intercept.", without=("--no-intercept",))
        if is_exact(self._model) and not has_user_steps(self._model):
            words = "Shrink the coefficients, or use fewer features."
            return Cure(words, {"--l2": "auto", "--standardize": ""})
        return Cure("Use fewer features, or the exact model with a ridge penalty.")

    def noise(self, noise: Noise, rows: Residuals) -> Cure:
        if function := self._steadying_transform(noise, rows):
            term = f"{function}({Node(self._target).text})"
            return Cure(f"Learn {term}, whose noise is steady.", {"--target": term})
        if noise.name is None:
            # A weight is easier to work out from an input, if one will do.
            other = growing_noise(rows, noise.errors, inputs_only=True)
            if other and not growing_noise(rows, _weights("", other)[1]):
                noise = other
        name = "prediction" if noise.name is None else Node(str(noise.name)).text
        if noise.centre is not None:
            name = f"abs({_shifted(name, noise.centre, np.ptp(noise.driver))})"
        formula, column = _weights(name, noise)[0], "weight"
        if self._fields.weight:
            formula = f"{Node(self._fields.weight).text} * {formula}"
        while column in (*self._columns, self._fields.weight):
            column += "_"
        words = "Give the noisy rows less weight, by adding this column to the data."
        words += " streamreg predict writes the predictions." * (noise.name is None)
        return Cure(words, {"--weight": column}, formula=f"{column} = {formula}")

    @property
    def forgets(self) -> bool:
        estimator = pooled_of(self._model)
        return not is_exact(self._model) or bool(estimator.half_life or estimator.window)

    def _steadying_transform(self, noise: Noise, rows: Residuals) -> str | None:
        """To first order, a function of the target multiplies each error by its slope."""
        least = rows.y.min()
        if self.transform or self._is_river or len(self._fields.targets) > 1 or least < 0:
            return None
        level = np.maximum(rows.y - noise.errors, np.quantile(rows.y[rows.y > 0], 0.05))
        slopes = {"log": 1 / level} if least > 0 else {"log1p": 1 / (1 + level)}
        top, left = level > np.median(level), {}
        for function, slope in (slopes | {"sqrt": level**-0.5}).items() if top.any() else ():
            errors = noise.errors * slope
            if growing_noise(rows, errors) is None:
                sizes = np.abs(tamed(errors))
                left[function] = abs(np.log(sizes[top].mean() / sizes[~top].mean()))
        return min(left, key=left.__getitem__, default=None)

    def _adding(self, new: list[str], words: str) -> Cure:
        terms, without = self._as_terms()
        return Cure(words, {"--features": ",".join(dict.fromkeys([*terms, *new]))}, without)

    def _as_terms(self) -> tuple[list[str], tuple[str, ...]]:
        """The features, with terms in place of the options that are refused beside terms."""
        lags, polynomial = lags_of(self._model), step_of(self._model, "Polynomial")
        if has_user_steps(self._model) or not (lags or polynomial):
            return self._listed, ()
        text = [Node(name).text for name in self._fields.categorical]
        numeric = [name for name in self._listed if name not in text]
        back = range(1, lags.lags + 1) if lags else ()
        numeric += [f"lag({name},{k})" for name in numeric for k in back]
        products = [
            "*".join(name + f"^{power}" * (power > 1) for name, power in Counter(factors).items())
            for degree in range(2, polynomial.degree + 1 if polynomial else 0)
            for factors in combinations_with_replacement(numeric, degree)
        ]
        return [*numeric, *products, *text], ("--lags",) * bool(lags) + ("--poly",) * bool(products)


def _weights(name: str, noise: Noise) -> tuple[str, Floats]:
    """A formula for the inverse variance, and the errors as those weights would scale them.

    Of a grid of deviations that are linear or exponential in what drives the noise, it has the
    likeliest for errors that follow Laplace's distribution.
    """
    x = noise.driver
    low, width = x.min(), np.ptp(x)
    middle, spread = float(np.median(x)), float(np.std(x))
    deviations: dict[str, Any] = {}
    for gap in np.geomspace(0.01, 3, 15) * width:
        for zero in low - gap, low + width + gap:
            deviations[f"1 / ({_shifted(name, zero, gap)})^2"] = np.abs(x - zero)
    for rate in np.outer([-1, 1], np.geomspace(0.1, 2, 15)).ravel() / spread:
        formula = f"exp({-2 * rate:.2g} * ({_shifted(name, middle, spread)}))"
        deviations[formula] = np.exp(np.clip(rate * (x - middle), -50, 50))
    costs = {
        formula: np.log(np.abs(tamed(noise.errors / sd)).mean()) + np.log(sd).mean()
        for formula, sd in deviations.items()
    }
    best = min(costs, key=costs.__getitem__)
    return best, noise.errors / deviations[best]


def _shifted(name: str, origin: float, scale: float) -> str:
    return f"{name} {'+' if origin < 0 else '-'} {_plain(abs(origin), scale / 10)}"


def _plain(value: float, resolution: float) -> str:
    return figure(value, 2, resolution).replace(",", "")


def _quoted(name: str) -> str:
    """A name as an item of an option's list."""
    return '"' + name.replace('"', '""') + '"' if set(name) & set(',"') else name
