"""A sample's errors on the scale that the model fits, and the inputs that matter most to them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreg.calendars import local_seconds
from streamreg.features.calendar import CalendarCategory
from streamreg.features.transforms import CURVES
from streamreg.metrics.sample import Sample, SampledRows
from streamreg.models.protocol import Model
from streamreg.table import Floats

_BINS = 12


@dataclass(frozen=True)
class Residuals:
    """Rows in stream order. Under a transformed target, all but the inputs are transformed."""

    row: NDArray[np.intp]
    t: Floats
    inputs: dict[Any, NDArray[Any]]
    """The most important first."""
    y: Floats
    predicted: Floats
    errors: Floats
    """The target less the prediction, times the root of the row's relative weight."""
    previous: Floats
    """The error of the row before, or NaN."""
    weighted: bool
    series: NDArray[np.intp] | None = None
    """Each row's key as a number, where each key has a model, and so a noise, of its own."""

    @classmethod
    def of(
        cls, sample: Sample, model: Model, column: int, transform: str | None
    ) -> Residuals | None:
        rows, before = sample.scored(), sample.previous()
        if not len(rows.row):
            return None
        parts = rows.y[:, column], rows.predicted[:, column], *before[:, :, column].T
        with np.errstate(all="ignore"):
            y, predicted, y_before, predicted_before = (
                map(CURVES[transform].of_array, parts) if transform else parts
            )
            errors, previous = y - predicted, y_before - predicted_before
        kept = np.isfinite(errors) & (rows.w > 0)
        for values in rows.inputs.values():
            kept &= values == values
        if not kept.any():
            return None
        inputs = {name: values[kept] for name, values in _inputs(rows, model).items()}
        w, y, predicted = rows.w[kept], y[kept], predicted[kept]
        return cls(
            rows.row[kept],
            rows.t[kept],
            {name: inputs[name] for name in by_importance(inputs, predicted)},
            y,
            predicted,
            errors[kept] * np.sqrt(w / w.mean()),
            previous[kept],
            bool(np.ptp(w)),
        )

    @property
    def numbers(self) -> dict[Any, Floats]:
        """The numeric inputs that vary."""
        return {n: x for n, x in self.inputs.items() if x.dtype != object and np.ptp(x) > 0}


def _inputs(rows: SampledRows, model: Model) -> dict[Any, NDArray[Any]]:
    """The columns, with the hour, the weekday or the month in place of a time that gives them."""
    steps = getattr(model, "steps", ())
    terms = [term for step in steps for term in (step, *getattr(step, "_all_terms", ()))]
    inputs = dict(rows.inputs)
    for term in terms:
        if isinstance(term, CalendarCategory):
            seconds = rows.inputs.get(term.column, rows.t)
            if seconds.dtype != object and np.isfinite(seconds).all():
                local = np.floor(local_seconds(seconds, term.timezone)).astype(np.int64)
                inputs[term.name] = np.array(term._labels, object)[term._code(local)]
                inputs.pop(term.column, None)
    return inputs


def tamed(values: Floats) -> Floats:
    """`values`, held to about five deviations of their median, so that no wild row decides."""
    middle = np.median(values)
    reach = 3 * np.quantile(np.abs(values - middle), 0.9)
    return np.clip(values, middle - reach, middle + reach) if reach > 0 else values


def standardised(values: Floats) -> Floats:
    centred = values - values.mean()
    scaled = centred / (np.abs(centred).max() or 1.0)
    return np.asarray(scaled / (scaled.std() or 1.0))


def by_importance(inputs: dict[Any, NDArray[Any]], predicted: Floats) -> list[Any]:
    """The inputs by how far they move the predictions, whichever model made those.

    The predictions are fitted by a line and a step function for each input, by backfitting. An
    input's importance is the variance of its part, so a category compares with a number.
    """
    rest = standardised(tamed(predicted))
    numeric = [name for name, x in inputs.items() if x.dtype != object]
    design = np.array([standardised(inputs[name]) for name in numeric]).reshape(-1, len(rest))
    gram = design @ design.T + 1e-6 * len(rest) * np.eye(len(numeric))
    groups = {name: _groups(x) for name, x in inputs.items()}
    parts = {name: np.zeros(len(rest)) for name in inputs}
    # The steps in numbers come last, so that they take nothing that a line or a category explains.
    for stepped in [inputs.keys() - numeric] * 3 + [set(numeric)]:
        slopes = np.linalg.solve(gram, design @ rest)
        rest = rest - slopes @ design
        for name, slope, x in zip(numeric, slopes, design, strict=True):
            parts[name] += slope * x
        for name in filter(stepped.__contains__, inputs):
            counts = np.bincount(groups[name])
            # Shrunk, or a column of ids would explain everything.
            step = (np.bincount(groups[name], rest) * (counts > 1) / (counts + 2))[groups[name]]
            parts[name] += step
            rest = rest - step
    return sorted(inputs, key=lambda name: -parts[name].var())


def _groups(x: NDArray[Any]) -> NDArray[np.intp]:
    if x.dtype == object:
        return np.unique(x.astype(str), return_inverse=True)[1]
    return np.unique(np.quantile(x, np.linspace(0, 1, _BINS + 1)[1:-1])).searchsorted(x)
