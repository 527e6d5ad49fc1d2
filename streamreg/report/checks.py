"""Tests of the residuals, for a bend, drift, autocorrelation and noise that grows.

A fault must be both significant and large enough to matter. Each test allows for heavy tails and
for the other faults, and what one finds is taken out of the errors before the next one looks.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import fft, special

from streamreg.report.residuals import Residuals, standardised, tamed
from streamreg.table import Floats

FEWEST_ROWS = 60
# The false alarms of each test, shared among the inputs that it tries.
ALPHA = 0.002
# Shares of the errors' variance.
LEAST_BEND, LEAST_DRIFT, LEAST_OFFSET = 0.02, 0.03, 0.1
LEAST_CORRELATION = 0.2
LEAST_NOISE_RATIO, LEAST_MEDIAN_RATIO = 1.5, 1.4
MOST_BENDS = 3
MOST_NOISE_INPUTS = 30
_BLOCKS, _MOST_PASSES = 40, 30
_FIT_VARIANCES = 12
_KNOTS = 2, 6
# The slow cosines that make up a drift, and the faster ones that they are compared with.
_BANDS = (2, 40), (16, 120)


class Bend(NamedTuple):
    name: Any
    share: float
    is_parabola: bool


class Drift(NamedTuple):
    level: bool
    slopes: list[Any]
    """The inputs whose effect moves."""
    share: float


class Noise(NamedTuple):
    name: Any
    """None stands for the prediction."""
    centre: float | None
    """If it is given, the noise follows the input's distance from it."""
    ratio: float
    """Of the mean size of the errors in the top third to that in the bottom third."""
    driver: Floats
    errors: Floats


class Faults(NamedTuple):
    bends: list[Bend]
    drift: Drift | None
    correlation: float | None
    noise: Noise | None


def find_faults(rows: Residuals, forgets: bool, fit_variance: float) -> Faults:
    """A model that `forgets` is briefly wrong after each change, and that is no drift.

    Nor is a change within `fit_variance`, that of the fit's own level, as after one wild row.
    """
    numbers, errors = rows.numbers, rows.errors
    errors, bends = _bends(numbers, _without_lines(errors, numbers))
    drift, previous = _drift(numbers, errors, forgets, fit_variance), rows.previous
    if drift:
        errors, previous = _without_drift(errors, previous, [numbers[n] for n in drift.slopes])
    correlation = _correlation(tamed(errors), previous)
    return Faults(bends, drift, correlation, growing_noise(rows, errors))


def are_testable(rows: Residuals) -> bool:
    return len(rows.errors) >= FEWEST_ROWS


def are_rounding(rows: Residuals) -> bool:
    """The errors of a perfect fit have patterns, and none of them is a fault."""
    size = np.quantile(np.abs(rows.errors), 0.9)
    return bool(size <= 1e-7 * tamed(rows.y).std() + 1e-13 * np.median(np.abs(rows.y)))


def offset(errors: Floats, memory: float, fit_variance: float) -> float | None:
    """The mean error of new rows, if it is too far from 0 for a fit to `memory` earlier ones."""
    held = tamed(errors)
    mean, shrunk = held.mean(), np.sqrt(1 + len(held) / memory)
    p = _p_of_mean((held - mean + mean / shrunk)[:, None], blocks=10)
    least = max(LEAST_OFFSET * held.var(), _FIT_VARIANCES * fit_variance)
    return float(errors.mean()) if p < ALPHA and mean**2 > least else None


def _p_of_mean(scores: Floats, blocks: int = _BLOCKS) -> float:
    """Hotelling's test that each column has the mean 0, from the sums of consecutive blocks.

    So it holds under unequal variance, and under correlation that is shorter than a block.
    """
    blocks = min(blocks, len(scores) // 2)
    sums = np.add.reduceat(scores, np.arange(blocks) * len(scores) // blocks)
    basis = _basis(sums)
    rank, explained = basis.shape[1], min(float(np.sum(basis.sum(axis=0) ** 2)) / blocks, 1 - 1e-12)
    return float(special.betaincc(rank / 2, (blocks - rank) / 2, explained)) if rank else 1.0


def _basis(columns: Floats, scale: float | None = None) -> Floats:
    """Orthonormal columns with the same span, but for what is rounding beside `scale`."""
    values, vectors = np.linalg.eigh(columns.T @ columns)
    kept = values > 1e-10 * (values.max(initial=0) if scale is None else scale)
    return np.asarray(columns @ (vectors[:, kept] / np.sqrt(values[kept])))


def _less_fit(errors: Floats, basis: Floats) -> Floats:
    """`errors` less a fit to the orthonormal `basis` that wild rows have little say in."""
    for _ in range(_MOST_PASSES):
        step = basis.T @ (held := tamed(errors))
        errors = errors - basis @ step
        if step @ step <= 1e-4 * (held @ held):
            break
    return errors


def _without_lines(errors: Floats, numbers: dict[Any, Floats]) -> Floats:
    """A penalty or a small training set leaves straight lines in the errors, which are no fault."""
    inputs = list(numbers.values())[: len(errors) // 10]
    design = np.column_stack([np.ones(len(errors)), *map(standardised, inputs)])
    return _less_fit(errors - np.median(errors), _basis(design))


def _curves(x: Floats, knots: int, powers: tuple[int, ...] = ()) -> Floats:
    """An orthonormal basis of the linear splines and `powers` of `x`, less its straight lines."""
    x = standardised(x)
    inner = x[(x > x.min()) & (x < x.max())]
    at = np.quantile(inner, np.arange(1, knots + 1) / (knots + 1)) if len(inner) else ()
    curves = [*(np.minimum(x, knot) for knot in at), *(x**power for power in powers)]
    columns = np.array(list(map(standardised, curves))).reshape(-1, len(x)).T
    return _basis(columns - np.outer(x, x @ columns / len(x)), len(x))


def _share(errors: Floats, basis: Floats) -> float:
    """Of the errors' variance that `basis` explains, beyond what it would by chance."""
    total = float(errors @ errors)
    return float(np.sum((errors @ basis) ** 2) / total - basis.shape[1] / len(errors))


def _bends(numbers: dict[Any, Floats], errors: Floats) -> tuple[Floats, list[Bend]]:
    """A bend shows against correlated inputs too, so the largest is taken out first."""
    found: list[Bend] = []
    suspects = dict(numbers)
    while len(found) < MOST_BENDS and (held := tamed(errors)).any():
        shares: dict[Any, float] = {}
        for name, x in suspects.items():
            bases = [_curves(x, knots) for knots in _KNOTS]
            if (share := max(_share(held, basis) for basis in bases)) >= LEAST_BEND:
                p = min(_p_of_mean(basis * _off_line(held, x)[:, None]) for basis in bases)
                if p * len(_KNOTS) * len(numbers) < ALPHA:
                    shares[name] = share
        if not shares:
            break
        name = max(shares, key=shares.__getitem__)
        suspects = {other: numbers[other] for other in shares if other != name}
        x, flexible = numbers[name], _curves(numbers[name], 12, (2, 3))
        left = _off_line(_less_fit(errors, _curves(x, 0, (2,))), x)
        is_parabola = _share(tamed(left), flexible) < LEAST_BEND / 2
        found.append(Bend(name, shares[name], is_parabola))
        errors = _without_lines(_less_fit(errors, flexible), numbers)
    return errors, found


def _off_line(errors: Floats, x: Floats) -> Floats:
    x = standardised(x)
    return np.asarray(errors - errors.mean() - x * (x @ errors) / len(x))


def _drift(
    numbers: dict[Any, Floats], errors: Floats, forgets: bool, fit_variance: float
) -> Drift | None:
    """Whether the errors, or their products with an input, have too much power at low frequencies.

    Autocorrelation also raises that power, so each series is first whitened as an AR(1). Its ρ
    comes from Var(eₜ − eₜ₋₂) = (1 + ρ)·Var(eₜ − eₜ₋₁), which a drift hardly changes.
    """
    held, count = tamed(errors), len(errors)
    series = held * np.array([np.ones(count), *(standardised(tamed(x)) for x in numbers.values())])
    power = fft.dct(series, norm="ortho") ** 2
    near, far = (np.mean((series[:, k:] - series[:, :-k]) ** 2, axis=1) for k in (1, 2))
    shares = np.zeros(len(series))
    with np.errstate(all="ignore"):
        rho = np.clip(far / near - 1, 0, 1)[:, None]
        white = power * (1 + rho**2 - 2 * rho * np.cos(np.pi * np.arange(count) / count))
        for slow, fast in _BANDS[:1] if forgets or count < 400 else _BANDS:
            low, high = slice(1, 1 + slow), slice(1 + slow, 1 + slow + fast)
            ratio = white[:, low].mean(axis=1) / white[:, high].mean(axis=1)
            # The level is the likeliest to drift, so it gets half of the false alarms.
            trials = 2 * len(_BANDS) * np.array([1, *[len(numbers)] * len(numbers)])
            significant = special.fdtrc(slow, fast, ratio) * trials < ALPHA
            share = power[:, low].sum(axis=1) / (held @ held) - slow / count
            shares = np.maximum(shares, np.where(significant, share, 0))
        by_chance = _FIT_VARIANCES * fit_variance / held.var()
    moving = shares >= max(LEAST_OFFSET if forgets else LEAST_DRIFT, by_chance, shares.max() / 3)
    if not moving.any():
        return None
    slopes = [list(numbers)[k - 1] for k in np.argsort(-shares) if k and moving[k]]
    return Drift(bool(moving[0]), slopes[:3], min(float(shares.max()), 1.0))


def _without_drift(errors: Floats, previous: Floats, inputs: list[Floats]) -> tuple[Floats, Floats]:
    errors, previous = errors.copy(), previous.copy()
    for rows in np.array_split(np.arange(len(errors)), min(_BLOCKS, len(errors) // 30)):
        previous[rows] -= np.median(errors[rows])
        design = np.column_stack([np.ones(len(rows)), *(standardised(x[rows]) for x in inputs)])
        errors[rows] = _less_fit(errors[rows], _basis(design))
    return errors, previous


def _correlation(errors: Floats, previous: Floats) -> float | None:
    known = np.isfinite(previous)
    if known.sum() < FEWEST_ROWS / 2:
        return None
    products = standardised(errors[known]) * standardised(tamed(previous[known]))
    if abs(correlation := float(products.mean())) < LEAST_CORRELATION:
        return None
    z = abs(products.sum()) / np.linalg.norm(products)
    return correlation if 2 * special.ndtr(-z) < ALPHA else None


def growing_noise(rows: Residuals, errors: Floats, inputs_only: bool = False) -> Noise | None:
    """What the size of the errors follows most closely, by the correlation of their ranks."""
    sizes, drivers = np.abs(tamed(errors) - np.median(errors)), list(_drivers(rows.numbers))
    drivers += [] if inputs_only else [(None, None, rows.predicted)]
    if rows.series is not None:
        usual = np.bincount(rows.series, sizes)[rows.series] / np.bincount(rows.series)[rows.series]
        sizes = sizes / np.where(usual > 0, usual, 1.0)
    ranks, found, best = _ranks(sizes), None, 0.0
    for name, centre, driver in drivers:
        scores = ranks * _ranks(driver)
        low, high = np.quantile(driver, [1 / 3, 2 / 3])
        bottom, top = driver <= low, (driver >= high) & (driver > low)
        if not top.any():
            bottom, top = driver < high, driver >= high
        if not (bottom.any() and sizes[bottom].any() and sizes[top].any()):
            continue
        ratio, closeness = float(sizes[top].mean() / sizes[bottom].mean()), abs(scores.mean())
        # Under skewed noise a few rows can make the means differ, so the medians must as well.
        less, more = (np.median(sizes[side]) for side in (bottom, top)[:: 1 if ratio > 1 else -1])
        large = max(ratio, 1 / ratio) >= LEAST_NOISE_RATIO and more >= LEAST_MEDIAN_RATIO * less
        if large and closeness > best and _p_of_mean(scores[:, None]) * len(drivers) < ALPHA:
            found, best = Noise(name, centre, ratio, driver, errors), closeness
    return found


def _drivers(numbers: dict[Any, Floats]) -> Iterator[tuple[Any, float | None, Floats]]:
    for name, x in list(numbers.items())[:MOST_NOISE_INPUTS]:
        yield name, None, x
        yield name, (centre := float(np.median(x))), np.abs(x - centre)


def _ranks(values: Floats) -> Floats:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return standardised((counts.cumsum() - counts / 2)[places])
