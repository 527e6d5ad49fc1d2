import numpy as np
import pytest
from scipy.signal import lfilter

import streamreg as sr
from streamreg.spark import fit

DATA = lfilter([1], [1, -0.95], np.random.default_rng(0).normal(size=(4096, 2)), axis=0)


@pytest.mark.parametrize("interleaved", [False, True])
def test_partitions_give_the_robust_errors_of_one_process(spark, interleaved):
    dealt = np.vstack([DATA[first::4] for first in range(4)]) if interleaved else DATA
    rows = spark.sparkContext.parallelize(dealt.tolist(), 4)
    found = fit(spark.createDataFrame(rows, "x double, y double"), target="y").summary()
    alone = sr.LinearRegression()
    alone.learn_many(DATA[:, :1], DATA[:, 1])
    assert found.cov_type == "robust"
    np.testing.assert_allclose(found.stderr, alone.summary().stderr, rtol=1e-6)
