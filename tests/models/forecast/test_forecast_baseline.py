import numpy as np

from streamreg.kernels.forecast.ridges import unpack_state
from streamreg.models.forecast.baseline import TARGETS, Baseline
from streamreg.models.forecast.calendar import Dates
from streamreg.models.forecast.grid import DAY, Grid
from streamreg.models.forecast.knots import MOST_SEGMENTS


def test_the_state_is_that_of_the_final_knots_although_they_moved_all_along():
    random, rows = np.random.default_rng(0), 140
    x = random.normal(size=(rows, 3)) * np.linspace(0.1, 9, rows)[:, None]
    x[:50, 1], x[:, 2] = 4.0, np.arange(rows) % 30 == 29
    y, seconds = random.normal(size=rows), DAY * np.arange(rows)
    baseline = Baseline.start(Grid(0.0, DAY), 0.0, 1.0)
    for part in np.split(np.arange(rows), 20):
        baseline.learn(Dates.of(seconds[part]), x[part], y[part], 0 * y[part])
    design = baseline.fit().design
    assert [len(knots.rows) for knots in baseline.knots] == [MOST_SEGMENTS, MOST_SEGMENTS, 1]
    # The products come last, and each is on the scale of its own time.
    target = baseline.size - TARGETS
    kept = target - x.shape[1] - len(design.pairs)
    terms = np.column_stack([design.terms(Dates.of(seconds), x)[:, :kept], y])
    weights = 0.5 ** (np.repeat(np.arange(19, -1, -1), 7) * 7 / 1000)
    state = unpack_state(baseline.state, baseline.size)
    mean, _, _, pivots, upper = state.select([*range(kept), target]).arrays()
    np.testing.assert_allclose(mean, np.average(terms, axis=0, weights=weights), atol=1e-9)
    scatter = np.cov(terms.T, aweights=weights, ddof=0) * weights.sum()
    np.testing.assert_allclose(upper.T * pivots @ upper, scatter, atol=1e-7)
