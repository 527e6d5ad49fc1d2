"""Forecaster beside its peers on four real streams, test-then-train, with the weather known.

    STREAMREG_DATA=<folder> python -m benchmarks.forecasts [accuracy | daily | river | memory]

`python -m benchmarks forecasts` prints the speed rows.
"""

import argparse
import os
import resource
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import streamreg as sr
from benchmarks import forecast_peers as peers
from benchmarks.timing import Race, time_each

HORIZONS = (1, 24)
TIMED_HORIZONS = (1, 12, 24)


def read_streams():
    folder = Path(os.environ["STREAMREG_DATA"]) / "streams"
    bike, seoul = pd.read_csv(folder / "hour.csv"), pd.read_csv(folder / "seoul_bikes.csv")
    air = pd.read_csv(next(folder.glob("PRSA_*.csv")))
    road = pd.read_csv(folder / "metro_traffic.csv", keep_default_na=False)
    # The file names a holiday in its first hour only.
    road["holiday"] = (road.holiday != "None").groupby(road.date_time.str[:10]).transform("max")
    seoul["Holiday"] = seoul.Holiday == "Holiday"
    seoul["Functioning Day"] = seoul["Functioning Day"] == "Yes"
    return {
        "Bike sharing": on_grid(
            pd.to_datetime(bike.dteday) + pd.to_timedelta(bike.hr, "h"),
            bike.cnt,
            bike[["workingday", "weathersit", "temp", "hum", "windspeed"]],
        ),
        "Beijing PM2.5": on_grid(
            air[["year", "month", "day", "hour"]],
            air["pm2.5"],
            air[["DEWP", "TEMP", "PRES", "cbwd", "Iws", "Is", "Ir"]],
        ),
        "Traffic": on_grid(
            road.date_time,
            road.traffic_volume,
            road[["holiday", "temp", "rain_1h", "snow_1h", "clouds_all"]],
        ),
        "Seoul bikes": on_grid(
            pd.to_datetime(seoul.Date, dayfirst=True) + pd.to_timedelta(seoul.Hour, "h"),
            seoul["Rented Bike Count"],
            seoul.iloc[:, 3:].drop(columns="Seasons"),
        ),
    }


def on_grid(times, y, X):
    frame = pd.get_dummies(X).assign(y=y).astype(float).set_index(pd.to_datetime(times))
    return frame[~frame.index.duplicated()].asfreq("h")


def backtest(series, horizon):
    """The means and the 95% bounds, by step and horizon."""
    known, X = series.y.notna().to_numpy(), peers.inputs_of(series)
    found, rows = np.full((3, len(series), horizon), np.nan), series[known]
    X = None if X is None else X[known]
    found[:, known] = sr.Forecaster(horizon).forecast_learn_many(X, rows.y, rows.index, 0.95)
    return found


def scored(series):
    return series.y.notna().to_numpy() & (np.arange(len(series)) >= peers.first_scored(series))


def rmse(series, found):
    return np.sqrt(np.mean((series.y.to_numpy() - found)[scored(series)] ** 2))


def print_row(*cells):
    print("|", " | ".join(c if isinstance(c, str) else f"{c:#.4g}" for c in cells), "|", flush=True)


def accuracy(streams, horizons=HORIZONS):
    print_row("Series", "Steps ahead", "Forecaster", "Boosting", "Ratio", "Seasonal naive")
    ratios, notes = [], []
    for name, series in streams.items():
        mean, low, high = backtest(series, max(horizons))
        for h in horizons:
            ours, theirs = rmse(series, mean[:, h - 1]), rmse(series, peers.boosting(series, h))
            ratios.append(ours / theirs)
            naive = rmse(series, peers.seasonal_naive(series, h))
            print_row(name, str(h), ours, theirs, f"{ours / theirs:.2f}", naive)
        y = series[["y"]].to_numpy()
        covered = pd.DataFrame((low <= y) & (y <= high), series.index)[scored(series)]
        worst = covered.groupby(covered.index.hour).mean().min(axis=None)
        notes.append(
            f"{name}: 95% intervals cover {covered.mean().min():.1%} to {covered.mean().max():.1%}"
            f" by horizon, and {worst:.1%} in the worst hour of any horizon"
        )
    print(f"\nThe geometric mean of the ratios is {np.exp(np.log(ratios).mean()):.3f}.")
    print(*notes, sep="\n")


def daily(streams):
    """Each stream's daily means, without its inputs."""
    accuracy({name: s[["y"]].resample("D").mean() for name, s in streams.items()}, (1, 7))


def river(streams):
    """These peers take about five minutes."""
    print_row("Series", "Steps ahead", "SNARIMAX", "ARFRegressor")
    for name, series in streams.items():
        arima = peers.snarimax(series, HORIZONS)
        for h in HORIZONS:
            forest = peers.random_forest(series, h)
            print_row(name, str(h), rmse(series, arima[h]), rmse(series, forest))


def memory(streams, count=1000):
    """Three weeks fill a series' history. After that only its daily errors grow, to 6 kB."""
    series = streams["Seoul bikes"][: 3 * 168]
    fleet, X = sr.PerKey(sr.Forecaster(24)), peers.inputs_of(series)
    for key in range(count):
        fleet.learn_many(X, series.y * (1 + key), t=series.index, key=key)
        fleet.forecast(X[:24], level=0.95, key=key)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{len(fleet.models):,} hourly series with {X.shape[1]} inputs: {peak:,.0f} MiB at most")


def races():
    if "STREAMREG_DATA" not in os.environ:
        yield "The forecaster's rows need the reference data in STREAMREG_DATA."
        return
    series = read_streams()["Bike sharing"]
    known = series.dropna()
    X, y, t = peers.inputs_of(known).to_numpy(), known.y.to_numpy(), known.index.to_numpy()

    def by_rows():
        model = sr.Forecaster(24)
        for k in range(len(y)):
            model.learn_one(X[k], y[k], t=t[k])
            model.forecast(X[k + 1 : k + 25], t[k + 1 : k + 25], level=0.95)

    def boosting():
        for h in TIMED_HORIZONS:
            peers.boosting_of(series, h, change=False)

    jobs = (lambda: backtest(series, 24)), by_rows, boosting
    with threadpool_limits(1):
        block, rows, some = time_each(len(y), *jobs, repeats=1)
    theirs = some * 24 / len(TIMED_HORIZONS)
    peer = "Boosting refitted every four weeks for each horizon, scaled from 3 of the 24"
    yield Race("`Forecaster`, 24 horizons, in a block", peer, block, theirs, 20)
    yield Race("The same, with `learn_one` and `forecast` for each row", peer, rows, theirs, 20)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, daily, river, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", default="accuracy", choices=parts)
    parts[parser.parse_args().part](read_streams())
