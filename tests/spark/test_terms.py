"""Terms on Spark, against least squares on the same columns made with numpy."""

import numpy as np
import pandas as pd
import pytest

import streamreg.spark as srs
from streamreg.errors import UsageError


def test_terms_that_merge_are_fitted_and_predicted_and_the_others_refused(spark):
    rng = np.random.default_rng(0)
    rides = pd.DataFrame({"km": rng.uniform(1, 9, 300), "zone": rng.choice(["A", "B"], 300)})
    rides = rides.assign(ts=43_200.0 * np.arange(300), fare=np.exp(rng.normal(size=300)))
    zero = pd.DataFrame({"km": [0.0], "zone": "A", "ts": -1.0, "fare": 1.0})
    frame = spark.createDataFrame(pd.concat([zero, rides])).repartition(3)
    roles = {"target": "log(fare)", "time": "ts", "on_bad": "skip"}
    model = srs.fit(frame, features=["log(km)", "km*zone", "hour(ts)"], **roles)

    slopes = [rides.km * (rides.zone == zone) for zone in "AB"]
    X = np.column_stack([np.ones(300), np.log(rides.km), *slopes, rides.index % 2])
    expected = np.exp(X @ np.linalg.lstsq(X, np.log(rides.fare))[0])
    found = srs.predict(frame, model, time="ts").orderBy("ts").toPandas().prediction
    assert list(found) == pytest.approx([np.nan, *expected], nan_ok=True)
    for term in "lag(km,1)", "spline(km)":
        with pytest.raises(UsageError, match="cannot be merged exactly"):
            srs.fit(frame, features=[term], **roles)
