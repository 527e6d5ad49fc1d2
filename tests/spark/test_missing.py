import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import streamreg as sr
from streamreg.spark import fit, predict
from tests.engine.running import rows


def test_fit_counts_the_rows_with_nulls_and_predict_imputes_them(spark):
    table = pd.DataFrame(rows(90)).assign(shop=list("pqr") * 30).astype(object)
    table.loc[::9, "b"], table.loc[1::18, "shop"], table.loc[2, "y"] = None, None, None
    frame = spark.createDataFrame(
        table.values.tolist(), "a double, b double, y double, shop string"
    )
    model = sr.LinearRegression(missing="impute")
    model = fit(frame.repartition(2), target="y", features=["a", "b", "shop"], model=model)
    complete = table.dropna().infer_objects()
    assert (model.n, model.skipped) == (len(complete), 90 - len(complete))
    found = [row.prediction for row in predict(frame, model).take(2)]
    asked = table[:2].fillna({"b": 0.0, "shop": "p"}).infer_objects()
    expected = [smf.ols(f, complete).fit().predict(asked) for f in ("y ~ a + shop", "y ~ a + b")]
    np.testing.assert_allclose(found, [expected[0][0], expected[1][1]])
