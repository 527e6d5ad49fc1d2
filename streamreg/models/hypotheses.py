"""p-values and intervals from estimates and their covariance: at one look, or at any number."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from streamreg.errors import no_such_column
from streamreg.table import Floats

# The g of a sequential test's prior. It makes the test keenest at about a thousand rows.
PRIOR_ROWS = 100.0
# Restrictions whose correlation matrix has an eigenvalue under this repeat one another.
DEPENDENT = 1e-12


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """The test of L·β = value, whose `p` is that of all the rows of L at once.

    For one contrast `estimate`, `stderr` and `t` are numbers and `ci` is a pair; for a list, each
    has an entry for each. `f` is the F statistic, with `df` degrees of freedom.
    """

    estimate: Any
    stderr: Any
    t: Any
    ci: Floats
    f: float
    p: float
    df: tuple[int, float]


@dataclass(frozen=True)
class FixedTest:
    """Student's t and Fisher's F, which hold for one look at the data."""

    def p_value(self, f: Any, restrictions: float, df: Any) -> Any:
        from scipy import special

        if restrictions == 1:
            return 2 * special.stdtr(df, -np.sqrt(f))
        return special.fdtrc(restrictions, df, f)

    def radius(self, level: float, df: Any) -> Any:
        """Half an interval's width, in standard errors."""
        from scipy import special

        return special.stdtrit(df, (1 + level) / 2)


@dataclass(frozen=True)
class SequentialTest:
    """The anytime-valid F test of Lindon, Ham, Tingley and Bojinov (arXiv:2210.08589).

    With r = g/(g + n) and u = q·F/ν, the e-value is r^(q/2)·((1 + u)/(1 + r·u))^((ν + q)/2), and
    p is its reciprocal. A model that forgets tests new rows for ever, so the e-value is also
    divided by the cube of `turnover`, which keeps the sum of its chances to err finite.
    """

    rows: float
    turnover: float
    regrouped: bool
    """Whether the variance is from segments. They are grouped anew at each look, which gives it
    more chances to be low than the theory allows for, so it counts for half its ν."""

    @property
    def _shrinkage(self) -> float:
        return PRIOR_ROWS / (PRIOR_ROWS + self.rows)

    def p_value(self, f: Any, restrictions: float, df: Any) -> Any:
        df = np.divide(df, 1 + self.regrouped)
        r, u = self._shrinkage, np.minimum(restrictions * f / df, 1e300)
        evidence = restrictions * np.log(r) + (df + restrictions) * (np.log1p(u) - np.log1p(r * u))
        return np.exp(np.minimum(3 * np.log(self.turnover) - evidence / 2, 0.0))

    def radius(self, level: float, df: Any) -> Any:
        r, alpha = self._shrinkage, (1 - level) / self.turnover**3
        df = np.divide(df, 1 + self.regrouped)
        exponent = np.log(r * alpha**2) / (df + 1)
        return np.sqrt(-df * np.expm1(exponent) / np.maximum(np.exp(exponent) - r, 0.0))


def check_level(level: float) -> None:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise ValueError(f"level is {level!r}; expected a probability such as 0.95")


def wald(estimates: Floats, covariance: Floats) -> tuple[float, int]:
    """The Wald statistic, and the rank of `covariance`, which counts the restrictions."""
    units = np.sqrt(covariance.diagonal())
    if not (len(units) and np.isfinite(covariance).all() and units.all()):
        return np.nan, len(units)
    values, vectors = np.linalg.eigh(covariance / units / units[:, None])
    kept = values > DEPENDENT
    scores = (estimates / units) @ vectors[:, kept]
    return float(np.square(scores) @ (1 / values[kept])), len(scores)


def contrast_weights(contrast: Any, names: list[Any]) -> Floats:
    """A vector from a name, a dict of weights by name or a vector; a matrix from a list of them."""
    if not isinstance(contrast, (str, Mapping)) and hasattr(contrast, "__array__"):
        labelled = hasattr(contrast, "to_dict") and np.ndim(contrast) == 1
        contrast = contrast.to_dict() if labelled else np.asarray(contrast).tolist()
    several = isinstance(contrast, Sequence) and not (
        isinstance(contrast, str) or all(isinstance(part, Real) for part in contrast)
    )
    matrix = np.array([_weights(row, names) for row in (contrast if several else [contrast])])
    if not (np.isfinite(matrix).all() and matrix.any(axis=1).all()):
        raise ValueError("each row of a contrast needs finite weights that are not all 0")
    return matrix if several else matrix[0]


def _weights(row: Any, names: list[Any]) -> Floats:
    if isinstance(row, str):
        row = {row: 1.0}
    if isinstance(row, Mapping):
        weights = np.zeros(len(names))
        for name, weight in row.items():
            if name not in names:
                raise no_such_column("this summary", name, names)
            weights[names.index(name)] = weight
        return weights
    if np.shape(row) != (len(names),):
        raise ValueError(
            f"the contrast is {row!r}; expected a name, a dict such as {{'a': 1, 'b': -1}}, or "
            f"{len(names)} weights in the order of names"
        )
    return np.array(row, dtype=float)
