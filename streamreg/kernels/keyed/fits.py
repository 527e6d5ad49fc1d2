"""Reads the exact learners of many keys in one loop: their fits, and their pooled scores."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython

from streamreg.kernels.exact.categories import baselines_last

if not cython.compiled:
    from math import nan as NAN
    from math import sqrt

    from streamreg.kernels.base.vectors import add_scaled, clear, copy, dot
    from streamreg.kernels.exact.estimates import Estimates
    from streamreg.kernels.exact.factor import Factor
    from streamreg.kernels.exact.rls import Exact
    from streamreg.kernels.exact.solver import Solver

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats


def write_fits(store: Any, slots: Any, target: int, coef: Floats, stderr: Floats) -> None:
    """For each slot, the intercept and slopes of one target, and their textbook errors."""
    features = store.features
    estimates = Estimates(features)
    for i in range(slots.shape[0]):
        learner = store.take(slots[i])
        if i == 0:
            estimates.solver = Solver(learner.solver.fit_intercept)
        out, errors = cython.address(coef[i, 0]), cython.address(stderr[i, 0])
        baselines = [] if learner.categories() is None else cython.cast(object, learner).baselines()
        if baselines or learner.targets > 1:
            order = baselines_last(features, features, baselines)
            estimates.read(cython.cast(object, learner.state).select([*order, features + target]))
            write_errors(estimates, errors)
            copy(learner.point, errors + 1, features)
            for j in range(features):
                place = order[j]
                out[1 + place], errors[1 + place] = estimates.coef[j], learner.point[j]
        else:
            estimates.read(learner.state)
            write_errors(estimates, errors)
        if not baselines:
            learner.solve()
            copy(out + 1, learner.coef + target * features, features)
        elif not learner.solver.is_direct:
            for j, slope in enumerate(cython.cast(object, learner).coefficients()[0][target]):
                out[1 + j] = slope
        out[0] = intercept(learner, target, out + 1)


def intercept(learner: Exact, target: int, coef: Doubles) -> float:
    if not learner.solver.fit_intercept:
        return 0.0
    mean, carry, features = learner.state.mean, learner.state.carry, learner.features
    high = mean[features + target] - dot(coef, mean, features)
    return high + (carry[features + target] - dot(coef, carry, features))


def write_errors(estimates: Estimates, out: Doubles) -> None:
    """As in a summary, only the aliased columns have none, and not those that they depend on."""
    state, system, features = estimates.state, estimates.system, estimates.features
    centred, sigma2 = estimates.solver.fit_intercept, estimates.sigma2()
    estimates.deviate(estimates.origin)
    out[0] = sqrt(sigma2 * estimates.variance(1.0, estimates.distance())) if centred else NAN
    clear(estimates.deviation, features)
    for j in range(features):
        estimates.deviation[j], level = 1.0, 0.0
        if not centred and state.squared is not None:
            # The squared moments are about the means, and this fit is about 0.
            estimates.distance()
            system.substitute(features, estimates.solved)
            level = state.weight * dot(state.mean, estimates.solved, features)
        variance = estimates.variance(level, estimates.distance()) if system.pivots[j] > 0 else NAN
        out[1 + j], estimates.deviation[j] = sqrt(sigma2 * variance), 0.0


def write_scores(
    store: Any, pooled: Factor, centred: bool, target: int, coef: Floats, scores: Floats
) -> None:
    """For each key Σw, Σw·r and Σw·r·x, with the residuals r of the `pooled` fit `coef`.

    If `centred`, x is about the pooled means. The weights are as of the pooled state's tick.
    """
    features, slopes = store.features, cython.address(coef[0])
    column = features + target
    for slot in range(scores.shape[0]):
        learner, out = store.take(slot), cython.address(scores[slot, 0])
        state, gap = learner.state, learner.point
        decay = learner.clock.decay(pooled.tick - state.tick)
        for k in range(state.size):
            high = state.mean[k] - centred * pooled.mean[k]
            gap[k] = high + (state.carry[k] - centred * pooled.carry[k])
        clear(out, 2 + features)
        out[0] = decay * state.weight
        out[1] = out[0] * (gap[column] - dot(slopes, gap, features))
        add_scaled(out + 2, out[1], gap, features)
        for i in range(features):
            row = state.upper + i * state.stride
            residual = row[column] - dot(slopes + i, row + i, features - i)
            add_scaled(out + 2 + i, decay * state.pivots[i] * residual, row + i, features - i)
