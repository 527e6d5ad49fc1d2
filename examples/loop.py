"""The plain loop: predict, score, learn. The fit is exact after every row."""

import numpy as np

import streamreg as sr


def rides(count):
    rng = np.random.default_rng(0)
    for km, minutes in rng.uniform([1, 5], [20, 60], (count, 2)):
        yield {"km": km, "minutes": minutes}, 3 + 1.2 * km + 0.3 * minutes + rng.normal()


model = sr.LinearRegression()
rmse = sr.metrics.RMSE(window=1000)
for x, y in rides(10_000):
    rmse.update(y, model.predict_one(x))
    model.learn_one(x, y)

print(rmse)
print(model.summary())
low, high = model.predict_interval({"km": 10, "minutes": 25})
print(f"10 km in 25 minutes costs {low:.2f} to {high:.2f}")
