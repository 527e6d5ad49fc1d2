"""A forecaster on a ragged stream always saves, and then forecasts as one that never was saved."""

from pathlib import Path

import numpy as np

import streamreg as sr
from fuzz.choices import Choices, random_seeds

PATH = Path("forecaster.model")
SEEDS = random_seeds(20, 40)


def check(data: bytes) -> None:
    choose = Choices(data)
    step, rng = choose.pick(3600, 0.001, 7, 86_400, 2_629_746), choose.generator()
    saved, unbroken = (sr.Forecaster(horizon) for horizon in [choose.pick(1, 3, 60)] * 2)
    slot = 0
    for _ in range(choose.below(7)):
        rows, slot = choose.pick(1, 1, 2, 9, 70), slot + choose.pick(1, 1, 0, -3, -90, 400)
        slots = slot + np.cumsum(rng.integers(0, choose.pick(2, 3), rows))
        t, slot = 1e9 + step * slots, slots[-1]
        y = choose.pick(1, 1, 0, -1, 1e12, 1e-320) * rng.random(rows)
        y[rng.random(rows) < choose.pick(0, 0, 0.5)] = np.nan
        a = rng.choice([0, 1, choose.pick(2.5, np.nan, 1e3)], rows)
        x = choose.pick({"a": a}, {"a": a, "zone": rng.choice(["N", "S", "W"], rows)})
        try:
            unbroken.learn_many(x, y, t=t)
        except ValueError:
            continue
        saved.learn_many(x, y, t=t)
        sr.save(saved, PATH)
        saved = sr.load(PATH)
        found, expected = (model.forecast(x, t + step, 0.9) for model in (saved, unbroken))
        np.testing.assert_allclose(found, expected, atol=1e-7 * np.abs(expected).max())
