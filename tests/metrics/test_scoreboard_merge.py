import copy
from datetime import timedelta

import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

from streamreg.metrics import Scoreboard


def assert_scores(scores, y, predicted, w):
    oracles = root_mean_squared_error, mean_absolute_error, r2_score
    expected = [oracle(y, predicted, sample_weight=w) for oracle in oracles]
    assert scores.n == len(y)
    np.testing.assert_allclose([scores.rmse, scores.mae, scores.r2], expected, rtol=1e-9)


@pytest.mark.parametrize("window", [70, timedelta(seconds=70)])
def test_branches_merge_into_the_scores_of_all_their_rows(window):
    rng = np.random.default_rng(0)
    y = 1e6 + rng.normal(size=(301, 2))
    predicted, w = y + rng.normal(size=y.shape), rng.uniform(0.1, 2, 301)
    t = 1.7e9 + rng.permutation(301)

    def score(board, rows):
        board.update_many(y[rows], predicted[rows], w[rows], t[rows])
        return board

    board = score(Scoreboard(window, warmup=0), slice(100))
    began = board.branch()
    first, second = (score(began.branch(), rows) for rows in (slice(100, 260), slice(260, 300)))
    first.merge(second, began)
    board.merge(first, began)
    latest = np.arange(230, 300) if window == 70 else np.flatnonzero(t[:300] > t[:300].max() - 70)
    assert_scores(board.total(), y[:300], predicted[:300], w[:300])
    assert_scores(copy.deepcopy(board).rolling(), y[latest], predicted[latest], w[latest])

    after = score(board.branch(), slice(300, 301)).total()
    mean = np.average(y[:300], axis=0, weights=w[:300])
    assert after.mean_rmse == pytest.approx(np.abs(y[300] - mean).mean())
    assert after.last_rmse == pytest.approx(np.abs(y[300] - y[299]).mean())
