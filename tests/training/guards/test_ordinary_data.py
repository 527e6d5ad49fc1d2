"""The guard on values sets aside no good row, and stops no ordinary table."""

import numpy as np
import pandas as pd
import pytest
import sklearn.datasets
import statsmodels.datasets

from tests.training.guards.guarding import read_as_file, rejected

N = 5000
TIME = np.arange(N)
STREAMS = {
    "lognormal": lambda r: r.lognormal(0, 3, N),
    "pareto": lambda r: r.pareto(1, N),
    "cauchy": lambda r: r.standard_cauchy(N),
    "rounded cauchy": lambda r: r.standard_cauchy(N).round(),
    "heavy counts": lambda r: r.zipf(2, N),
    "claims": lambda r: r.lognormal(8, 2, N) * (r.random(N) < 0.05),
    "very rare claims": lambda r: r.lognormal(20, 2, N) * (r.random(N) < 0.002),
    "off, or a steady level": lambda r: r.normal(1e6, 1, N) * (r.random(N) < 0.1),
    "rare counts": lambda r: r.poisson(0.01, N),
    "rare dummy": lambda r: r.random(N) < 0.001,
    "rare fixed amount": lambda r: 5000.0 * (r.random(N) < 0.01),
    "price tiers": lambda r: r.choice([0, 4.99, 9.99, 99.99], N, p=[0.8, 0.1, 0.09, 0.01]),
    "linear trend": lambda r: TIME + r.normal(size=N),
    "exponential trend": lambda r: np.exp(TIME * 40 / N) * r.lognormal(0, 0.3, N),
    "random walk": lambda r: r.normal(size=N).cumsum().round(),
    "settings that step": lambda r: np.repeat(r.lognormal(0, 1, N // 50).round(1), 50),
    "rounding dust, then values": lambda r: np.where(TIME < 99, 0.1 * TIME / (TIME + 1e-15), TIME),
}


def assert_left_alone(table):
    for name, column in table.select_dtypes("number").items():
        assert not rejected(column), name
        read_as_file(column)


@pytest.mark.parametrize("kind", STREAMS)
def test_heavy_sparse_and_trending_streams_lose_no_row(kind):
    for seed in range(10):
        values = STREAMS[kind](np.random.default_rng(seed))
        assert not rejected(values), seed
        read_as_file(values[:200])
        read_as_file(values)


def test_the_tables_of_statsmodels_and_scikit_learn_are_left_alone():
    modules = [m for m in vars(statsmodels.datasets).values() if hasattr(m, "load_pandas")]
    assert len(modules) > 20
    for module in modules:
        assert_left_alone(module.load_pandas().data)
    for name in "iris", "diabetes", "digits", "wine", "breast_cancer", "linnerud":
        assert_left_alone(getattr(sklearn.datasets, f"load_{name}")(as_frame=True).frame)


def test_the_real_streams_are_left_alone(data_dir):
    paths = sorted(data_dir.glob("streams/*.csv"))
    assert paths
    for path in paths:
        assert_left_alone(pd.read_csv(path))
    assert_left_alone(pd.concat(map(pd.read_csv, sorted(data_dir.glob("streams/gt_*.csv")))))


@pytest.mark.parametrize("sort", [False, True])
def test_keys_may_differ_by_orders_of_magnitude(sort):
    random = np.random.default_rng(0)
    keys = np.append(random.integers(0, 5, N), random.integers(0, 40, N))
    keys = np.sort(keys) if sort else keys
    scale = np.where(keys == 33, 1e8, np.where(keys == 20, 1e4, 1))
    size = np.where(keys == 30, 5000, 100 + 7 * keys)
    assert not rejected(scale * random.normal(10, 1, 2 * N), keys=keys, size=size)
