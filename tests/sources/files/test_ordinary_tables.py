"""No stop fires, and no row is taken for a total, in tables that are just what they seem."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets as sklearn_datasets
from statsmodels import datasets as statsmodels_datasets

import streamreg as sr

STATSMODELS = [
    name for name, module in vars(statsmodels_datasets).items() if hasattr(module, "load_pandas")
]
SKLEARN = ["breast_cancer", "diabetes", "digits", "iris", "linnerud", "wine"]


def shipped(name):
    if name in SKLEARN:
        return getattr(sklearn_datasets, f"load_{name}")(as_frame=True).frame
    return getattr(statsmodels_datasets, name).load_pandas().data.reset_index()


@pytest.mark.parametrize("name", [*STATSMODELS, *SKLEARN])
def test_a_librarys_table_gives_the_numbers_that_pandas_holds(tmp_path, name):
    table = shipped(name).head(2000).assign(row=lambda table: np.arange(len(table)))
    numbers = table.select_dtypes("number").dropna(axis=1, how="all").rename(columns=str)
    for sep, digits in (",", None), ("\t", "%g"), ("\t", "%.3f"):
        table.to_csv(path := tmp_path / "table.txt", sep=sep, float_format=digits, index=False)
        features = [column for column in numbers if column != "row"]
        rows = sr.iter_file(path, target="row", features=features, on_bad="skip")
        read = np.vstack(
            [x.values for x, *_ in rows.batches(5000)] or [np.empty((0, len(features)))]
        )
        expected = numbers.dropna()[features].to_numpy(float)
        np.testing.assert_allclose(read, expected, rtol=1e-5, atol=5.1e-4)


@pytest.mark.parametrize(
    ("name", "target", "time", "as_pandas_reads_it"),
    [
        ("hour.csv", "cnt", "dteday,hr", lambda t: (t.dteday, t.hr)),
        ("seoul_bikes.csv", "Rented Bike Count", "Date,Hour", lambda t: (t.Date, t.Hour)),
        ("metro_traffic.csv", "traffic_volume", "date_time", lambda t: (t.date_time, 0)),
        (
            "PRSA_data_2010.1.1-2014.12.31.csv",
            "TEMP",
            "year,month,day,hour",
            lambda t: (t[["year", "month", "day"]], t.hour),
        ),
        *((f"gt_{year}.csv", "NOX", None, None) for year in range(2011, 2016)),
    ],
)
def test_a_reference_stream_is_read_whole(data_dir, name, target, time, as_pandas_reads_it):
    table = pd.read_csv(path := data_dir / "streams" / name, keep_default_na=False, na_values="NA")
    rows = sr.iter_file(path, target=target, time=time, on_bad="skip")
    _, y, _, t = zip(*rows.batches(100_000), strict=True)
    table = table.dropna()
    assert np.concatenate(y).tolist() == table[target].tolist()
    if time:
        days, hours = as_pandas_reads_it(table)
        days = pd.to_datetime(days, dayfirst=name == "seoul_bikes.csv") - pd.Timestamp(0)
        assert np.concatenate(t).tolist() == (days.dt.total_seconds() + 3600 * hours).tolist()
