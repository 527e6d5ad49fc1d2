"""The running mean and the last target have no prediction for the first row that they see."""

import numpy as np
import pytest

import streamreg as sr
from streamreg.metrics import Scoreboard
from tests.oracles import baseline_errors

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=400)
Y = 1000 + 0.5 * X + 0.1 * RANDOM.normal(size=400)
ROWS = [({"x": x}, y) for x, y in zip(X, Y, strict=True)]


@pytest.mark.parametrize(("learned", "warmup"), [(0, 0), (100, None)])
def test_evaluate_does_not_start_them_from_zero(learned, warmup):
    model = sr.LinearRegression()
    model.learn_many({"x": X[:learned]}, Y[:learned])
    *_, last = sr.evaluate(model, ROWS[learned:], warmup=warmup)
    assert last.total.n == len(Y) - learned
    for scores in last.total, last.rolling:
        assert (scores.mean_rmse, scores.last_rmse) == pytest.approx(baseline_errors(Y[learned:]))


def test_one_row_has_scores_but_no_baselines():
    board = Scoreboard(warmup=0)
    board.update_many(Y[:1], Y[:1] + 2)
    assert (board.total().rmse, board.total().mean_rmse, board.total().last_rmse) == (2, None, None)
