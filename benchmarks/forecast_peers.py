"""Other ways to forecast. Each returns what it would have said of every step, `h` steps before.

A series is a pandas frame on a regular grid of times. Its column y is NaN in the gaps.
"""

import numpy as np
import pandas as pd
from river import forest, linear_model, optim, preprocessing, time_series
from sklearn.ensemble import HistGradientBoostingRegressor

REFIT = pd.Timedelta(weeks=4)


def step_of(series):
    return series.index[1] - series.index[0]


def seasons_of(series):
    a_day = pd.Timedelta(days=1) // step_of(series)
    return (a_day, 7 * a_day) if a_day > 1 else (7, 14)


def first_scored(series):
    """Boosting first gets eight weeks of hours, or twenty of days."""
    return REFIT // step_of(series) * (2 if step_of(series) < pd.Timedelta(days=1) else 5)


def inputs_of(series):
    return pd.get_dummies(series.drop(columns="y")).astype(float) if series.shape[1] > 1 else None


def features_of(series, h):
    """The inputs, the calendar, the three latest lags, and those of a season and a cycle."""
    t, lags = series.index, {h, h + 1, h + 2, *(n * -(-h // n) for n in seasons_of(series))}
    own = {"hour": t.hour + t.minute / 60, "weekday": t.day_of_week, "month": t.month}
    own |= {f"y[t-{lag}]": series.y.shift(lag) for lag in sorted(lags)}
    return pd.concat([inputs_of(series), pd.DataFrame(own, index=t)], axis=1)


def seasonal_naive(series, h):
    season = seasons_of(series)[0]
    same_point = series.y.groupby(np.arange(len(series)) % season).ffill()
    return same_point.shift(season * -(-h // season)).to_numpy()


def boosting_of(series, h, change):
    """Refitted every four weeks, to the level or to the `change` since the origin."""
    X, y = features_of(series, h).to_numpy(), series.y.to_numpy()
    last = series.y.ffill().shift(h).to_numpy()
    base, found = last * change, np.full(len(y), np.nan)
    every = REFIT // step_of(series)
    for start in range(first_scored(series), len(y), every):
        ahead = slice(start, start + every)
        known = np.flatnonzero(~np.isnan(y + last)[: start - h + 1])
        if not np.isnan(y[ahead]).all():
            fit = HistGradientBoostingRegressor(random_state=0).fit(X[known], (y - base)[known])
            found[ahead] = base[ahead] + fit.predict(X[ahead])
    return found


def boosting(series, h):
    """The better of its two fits, in hindsight."""
    fits = [boosting_of(series, h, change) for change in (False, True)]
    return min(fits, key=lambda found: np.nanmean((found - series.y.to_numpy()) ** 2))


def random_forest(series, h):
    rows, y = features_of(series, h).ffill().fillna(0).to_dict("records"), series.y.tolist()
    model, found = forest.ARFRegressor(seed=0), np.full(len(y), np.nan)
    for k in range(len(y) - h):
        if not np.isnan(y[k]):
            model.learn_one(rows[k], y[k])
        if not np.isnan(y[k + h]):
            found[k + h] = model.predict_one(rows[k + h])
    return found


def snarimax(series, horizons):
    """By horizon. It needs every step, so a gap repeats the last value."""
    season, last = seasons_of(series)[0], max(horizons)
    rows = inputs_of(series).ffill().fillna(0).to_dict("records")
    y = series.y.ffill().bfill().tolist()
    regression = linear_model.LinearRegression(optim.SGD(0.001))
    model = time_series.SNARIMAX(
        p=3, d=0, q=0, m=season, sp=7, regressor=preprocessing.StandardScaler() | regression
    )
    found = {h: np.full(len(y) + last, np.nan) for h in horizons}
    rows += [rows[-1]] * last
    for k in range(len(y)):
        model.learn_one(y[k], rows[k])
        path = model.forecast(last, rows[k + 1 : k + 1 + last])
        for h in horizons:
            found[h][k + h] = path[h - 1]
    return {h: found[h][: len(y)] for h in horizons}
