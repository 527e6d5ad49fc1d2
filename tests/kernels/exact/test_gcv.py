import numpy as np
import pytest

import streamreg as sr


def scores(X, y, penalties):
    left, values, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    kept = values**2 / (values**2 + np.asarray(penalties)[:, None])
    residuals = (y - y.mean()) - (kept * (y @ left - y.mean() * left.sum(axis=0))) @ left.T
    spare = len(y) - 1 - kept.sum(axis=1)
    return np.where(spare >= 1 - 1e-6, np.square(residuals).sum(axis=1) / spare**2, np.inf)


@pytest.mark.parametrize("decades", [0, 4, -4])
@pytest.mark.parametrize(("rows", "features"), [(30, 1), (30, 2), (60, 12), (9, 20), (90, 60)])
def test_no_other_l2_has_a_lower_score(rows, features, decades):
    rng = np.random.default_rng(rows + features)
    for unit in (1e-60, 1.0, 1e60):
        X = rng.normal(size=(rows, features)) * np.logspace(0, decades, features)
        X[:, features // 2] = X[:, 0]
        y = X @ (rng.normal(size=features) / X.std(axis=0)) + 3 * rng.normal(size=rows)
        model = sr.LinearRegression(l2="auto")
        model.learn_many(unit * X, y)
        chosen, others = model.summary().l2 / unit**2, model.path("l2").values / unit**2
        assert scores(X, y, [chosen])[0] <= scores(X, y, others).min() * (1 + 1e-6)
        assert others[0] == pytest.approx(1e4 * np.linalg.norm(X - X.mean(axis=0), 2) ** 2)
