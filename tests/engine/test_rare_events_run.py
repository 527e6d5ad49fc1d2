"""A run on a target that is mostly 0."""

import numpy as np
import pytest

from tests.engine.running import batch_fit, rows, run, write_csv


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        (("--huber", 1.345), 0.002),
        (("--model", "adaptive"), 0.03),
        (("--model", "lms", "--huber", 1.345), 0.03),
    ],
)
def test_its_fit_is_near_that_of_least_squares(tmp_path, options, tolerance):
    random = np.random.default_rng(1).random(6000)
    records = [
        record | {"y": int(draw < (0.1 if record["a"] > 0 else 0.02))}
        for record, draw in zip(rows(6000), random, strict=True)
    ]
    last = run(write_csv(tmp_path / "rows.csv", records), *options).final
    found = [last["intercept"], last["weights"]["a"]]
    assert found == pytest.approx(batch_fit(records)[:2], abs=tolerance)
