"""A model's expected error as bias², variance and noise."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamreg import frames
from streamreg.table import Floats

Noise = float | Callable[[Any, np.random.Generator], Any]


@dataclass(frozen=True)
class BiasVariance:
    """Each is a mean over the test rows, in squared units of the target."""

    bias2: float
    variance: float
    noise: float
    error: float
    """Measured on fresh noisy targets. It is the sum of the others, to sampling error."""


def bias_variance(
    model: Any,
    truth: Callable[[Any], Any],
    inputs: Any,
    noise: Noise,
    *,
    test: Any = None,
    repeats: int = 200,
    seed: int | None = 0,
) -> BiasVariance:
    """Split E(y − ŷ)² = (Eŷ − f)² + Var ŷ + Var y, by fitting clones of `model` to fresh draws.

    Parameters
    ----------
    model
        An estimator or a pipeline. Only its options are used, and it is left as it is.
    truth
        f: gives the noiseless targets of a block.
    inputs
        The training block, or a function that draws one from a numpy `Generator`.
    noise
        The standard deviation of normal noise, or `noise(X, rng)`, which draws noise of mean 0.
    test
        The block on which the error is measured. By default, `inputs` or one more draw of it.
    repeats
        The number of fits.
    seed
        The same seed gives every model the same draws, so that their results can be compared.

    Examples
    --------
    >>> from streamreg import LinearRegression
    >>> x = np.linspace(-1, 1, 50)
    >>> split = bias_variance(LinearRegression(), lambda x: x**2, x, noise=0.5)
    >>> f"{split.bias2:.1f} {split.variance:.2f} {split.noise:.2f}"
    '0.1 0.01 0.25'
    """
    if not (isinstance(repeats, int) and repeats >= 2):
        raise ValueError(f"repeats is {repeats!r}; a variance needs at least 2")
    if not (callable(noise) or 0 <= noise < np.inf):
        raise ValueError(f"noise is {noise!r}; expected a standard deviation, or a function")
    rng = np.random.default_rng(seed)

    def draw_inputs() -> Any:
        return inputs(rng) if callable(inputs) else inputs

    def draw_noise(X: Any, shape: tuple[int, ...]) -> Floats:
        if callable(noise):
            return frames.as_floats(noise(X, rng), "noise").reshape(shape)
        return rng.normal(0.0, noise, shape)

    test = draw_inputs() if test is None else test
    expected = _targets(truth, test)
    mean, squares = np.zeros((2, *expected.shape))
    noise_sum = error_sum = 0.0
    for count in range(1, repeats + 1):
        X, fit = draw_inputs(), model.clone()
        y = _targets(truth, X)
        fit.learn_many(X, y + draw_noise(X, y.shape))
        miss = np.asarray(fit.predict_many(test)).reshape(expected.shape) - expected
        step = miss - mean
        mean += step / count
        squares += step * (miss - mean)
        fresh = draw_noise(test, expected.shape)
        noise_sum += float(np.mean(fresh**2))
        error_sum += float(np.mean((miss - fresh) ** 2))
    variance = float(squares.mean()) / (repeats - 1)
    # The mean of a finite number of fits is itself noisy, which would pass for bias.
    bias2 = max(0.0, float(np.mean(mean**2)) - variance / repeats)
    floor = noise_sum / repeats if callable(noise) else float(noise) ** 2
    return BiasVariance(bias2, variance, floor, error_sum / repeats)


def _targets(truth: Callable[[Any], Any], X: Any) -> Floats:
    y, rows = frames.as_floats(truth(X), "target"), len(frames.as_table(X))
    if rows == 0 or y.shape[:1] != (rows,):
        raise ValueError(f"truth gave shape {y.shape} for {rows} rows; expected a target for each")
    frames.check_range(y, "the truth")
    return y
