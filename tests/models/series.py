"""Made-up series for the forecaster's tests."""

import numpy as np

HOUR, DAY = 3600.0, 86_400.0
MONDAY = float(np.datetime64("2024-01-01", "s").astype(int))


def hourly(hours, seed=0, noise=0.1):
    """Inputs, counts and times. The noise grows with the count, which peaks at 17:00."""
    random, k = np.random.default_rng(seed), np.arange(hours)
    temp = 15 + 8 * np.sin(k / 50) + random.normal(size=hours)
    sky = random.choice(["clear", "rain"], hours, p=[0.8, 0.2])
    usual = (10 + 200 * np.exp(-(((k % 24 - 17) / 3) ** 2))) * np.where(k // 24 % 7 < 5, 1, 0.6)
    y = usual * (0.4 + temp / 25) * np.where(sky == "rain", 0.5, 1)
    y *= np.exp(random.normal(0, noise, hours))
    return {"temp": temp, "sky": sky.tolist()}, y, MONDAY + HOUR * k


def rows_of(X, rows):
    return {name: np.asarray(column)[rows] for name, column in X.items()}


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))
