import logging
import os
from collections import Counter
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso, Ridge

import streamreg as sr
from streamreg.errors import UsageError
from streamreg.features import Lags, OneHot, Polynomial
from streamreg.spark import fit, predict, tree
from tests.engine.running import cli

ROWS = 3000
AB = ["a", "b"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, ROWS))
    # Later partitions bring categories that earlier ones lack.
    city = rng.integers(0, 2 + np.arange(ROWS) // 500)
    y = 1 + 2 * a - 3 * b + city + noise
    columns = {"a": a, "b": b, "y": y, "z": a * b + noise, "w": rng.uniform(0, 3, ROWS)}
    columns |= {"code": city, "city": [f"c{code}" for code in city]}
    seconds = 1_700_000_000 + rng.permutation(ROWS)
    return pd.DataFrame(columns | {"seconds": seconds})


@pytest.fixture(scope="module")
def frame(spark, table):
    return in_order(spark, table, 3).cache()


def in_order(spark, table, partitions):
    rows = spark.sparkContext.parallelize(table.astype(object).values.tolist(), partitions)
    kinds = {"f": "double", "i": "long", "O": "string"}
    schema = ", ".join(f"{name} {kinds[kind.kind]}" for name, kind in table.dtypes.items())
    return spark.createDataFrame(rows, schema)


def lstsq(X, y, w=None):
    root = np.sqrt(np.ones(len(y)) if w is None else np.asarray(w))
    design = np.column_stack([np.ones(len(y)), X]).astype(float)
    return np.linalg.lstsq(design * root[:, None], np.asarray(y) * root)[0]


def assert_is(model, expected):
    np.testing.assert_allclose([model.intercept, *model.coef], expected, rtol=1e-9, atol=1e-12)


def test_the_weighted_fit_equals_lstsq(frame, table):
    model = fit(frame, target="y", features=AB, weight="w")
    assert type(model) is sr.LinearRegression
    assert model.n == ROWS
    assert_is(model, lstsq(table[AB], table.y, table.w))


def test_penalties_equal_scikit_learn(frame, table):
    ridge = Ridge(alpha=500).fit(table[AB], table.y)
    model = fit(frame.select(*AB, "y", "city"), target="y", model=sr.LinearRegression(l2=500))
    assert_is(model, [ridge.intercept_, *ridge.coef_])
    lasso = Lasso(alpha=0.5, tol=1e-14).fit(table[[*AB, "w"]], table.y)
    model = fit(frame, target="y", features=[*AB, "w"], model=sr.LinearRegression(l1=0.5 * ROWS))
    assert_is(model, [lasso.intercept_, *lasso.coef_])
    assert model.weights["w"] == 0


def test_the_default_features_are_the_numbers_and_the_rest_are_logged(frame, caplog):
    assert fit(frame.select(*AB, "y", "city"), target="y").feature_names == AB
    assert "Left out, as they are not numbers: city." in caplog.text


def test_several_targets_are_fitted_and_predicted(frame, table):
    model = fit(frame, target=["y", "z"], features=AB)
    predicted = predict(frame, model).toArrow()
    for target in "yz":
        expected = lstsq(table[AB], table[target])
        fitted = expected[0] + table[AB] @ expected[1:]
        np.testing.assert_allclose(predicted[f"prediction_{target}"], fitted, atol=1e-9)


def test_a_half_life_in_time_is_exact(frame, table):
    timed = frame.selectExpr("*", "timestamp_seconds(seconds) AS at")
    forgetful = sr.LinearRegression(half_life=timedelta(minutes=5))
    model = fit(timed, target="y", features=AB, time="at", model=forgetful)
    ages = table.seconds.max() - table.seconds
    assert_is(model, lstsq(table[AB], table.y, 0.5 ** (ages / 300)))


def test_a_stray_time_in_one_partition_costs_only_its_row(frame, table):
    stray = table.seconds.iloc[len(table) // 2]
    timed = frame.selectExpr("*", f"seconds + IF(seconds = {stray}, 3e7, 0) AS at")
    forgetful = sr.LinearRegression(half_life=timedelta(minutes=5))
    model = fit(timed, target="y", features=AB, time="at", model=forgetful)
    weights = 0.5 ** ((table.seconds.max() - table.seconds) / 300) * (table.seconds != stray)
    assert_is(model, lstsq(table[AB], table.y, weights))


def test_a_tree_of_partitions_keeps_the_order_of_categories(spark, table, monkeypatch):
    monkeypatch.setattr(tree, "FAN_IN", 2)
    merged_here = []
    fold = tree._fold
    monkeypatch.setattr(tree, "_fold", lambda s: merged_here.extend(s) or fold(merged_here))
    model = fit(in_order(spark, table, 7), target="y", features=[*AB, "city"])
    assert len(merged_here) == 2
    cities = table.city.unique()
    assert model.feature_names == [*AB, *(f"city={city}" for city in cities)]
    design = np.column_stack([table[AB], *(table.city == city for city in cities[1:])])
    assert_is(model, np.insert(lstsq(design, table.y), 1 + len(AB), 0))


def test_all_partitions_keep_the_first_categories(frame, table):
    capped = OneHot(["code"], max_categories=3) | sr.LinearRegression()
    model = fit(frame, target="y", features=[*AB, "code"], model=capped)
    first = table.code.unique()[:3]
    assert model.steps[0].overflow == {"code": (~table.code.isin(first)).sum()}
    design = np.column_stack(
        [table[AB], *(table.code == code for code in first[1:]), ~table.code.isin(first)]
    )
    assert_is(model, np.insert(lstsq(design, table.y), 1 + len(AB), 0))


def test_a_model_of_encoded_rows_reads_text_and_gives_a_new_category_the_mean(frame, table):
    known, model = table[table.city != table.city[0]], sr.LinearRegression()
    for city, y in zip(known.city, known.y, strict=True):
        model.learn_one({f"city={city}": 1.0}, y)
    expected = table.city.map(known.groupby("city").y.mean()).fillna(known.y.mean())
    np.testing.assert_allclose(predict(frame, model).toArrow()["prediction"], expected, rtol=1e-9)


def test_a_text_column_alone_predicts_the_mean_of_each_category(frame, table):
    predicted = predict(frame, fit(frame, target="y", features="city")).toArrow()["prediction"]
    np.testing.assert_allclose(predicted, table.groupby("city").y.transform("mean"), rtol=1e-9)


def test_fixed_effects_of_partitions_merge_to_the_fit_with_dummies(frame, table):
    model = fit(frame, target="y", features=AB, key="city", model=sr.FixedEffects())
    design = np.column_stack(
        [table[AB], table.city.to_numpy()[:, None] == table.city.unique().tolist()]
    )
    expected = np.linalg.lstsq(design, table.y)[0]
    np.testing.assert_allclose(model.coef, expected[:2], rtol=1e-9)
    predicted = predict(frame, model, key="city").toArrow()["prediction"]
    np.testing.assert_allclose(np.sort(predicted), np.sort(design @ expected), atol=1e-9)


def test_each_key_gets_the_fit_of_its_own_rows(frame, table):
    model = fit(frame, target="y", features=AB, key="city")
    predicted = np.array(predict(frame, model, key="city").toArrow()["prediction"])
    assert set(model.models) == set(table.city)
    with pytest.raises(UsageError, match="'code' holds number; cast it"):
        predict(frame, model, key="code")
    for city, rows in table.groupby("city"):
        expected = lstsq(rows[AB], rows.y)
        assert_is(model.models[city], expected)
        fitted = expected[0] + rows[AB] @ expected[1:]
        np.testing.assert_allclose(predicted[rows.index], fitted, atol=1e-9)


def test_a_trained_pipeline_goes_on_and_is_left_as_it_was(frame, table):
    earlier = Polynomial(2) | sr.LinearRegression()
    earlier.learn_many(table[["a"]][:100], table.z[:100])
    model = fit(frame, target="z", features="a", model=earlier)
    both = pd.concat([table[:100], table])
    assert earlier.n == 100
    assert_is(model, lstsq(np.column_stack([both.a, both.a**2]), both.z))


def test_the_model_opens_on_the_command_line(frame, tmp_path):
    model = fit(frame, target="y", features=["a", "city"])
    sr.save(model, tmp_path / "model")
    (tmp_path / "rows.csv").write_text("a,city\n1,c2\n")
    printed = cli("predict", tmp_path / "model", tmp_path / "rows.csv").out
    assert float(printed.split(",")[-1]) == pytest.approx(model.predict_one({"a": 1, "city": "c2"}))


@pytest.fixture(scope="module")
def ragged(spark):
    sound = [(Decimal(i), i % 3 == 0, "uv"[i % 2], 2.0 * i + (i % 3 == 0)) for i in range(12)]
    bad = [(None, True, "u", 1.0), (Decimal(1), True, None, 1.0), (Decimal(1), True, "u", None)]
    bad += [(Decimal(1), False, "x", float("inf")), (Decimal(1), False, "u", float("nan"))]
    schema = "`a.b` decimal(9,2), flag boolean, kind string, y double"
    return spark.createDataFrame(sound + bad, schema)


def test_a_bad_row_raises_one_clear_error(ragged):
    with pytest.raises(UsageError, match=r"^the frame has a bad row: missing a\.b\. .*on_bad"):
        fit(ragged, target="y")


def test_skipped_rows_are_counted_and_null_features_predict_null(ragged, caplog):
    with caplog.at_level(logging.WARNING, "streamreg"):
        model = fit(ragged, target="y", features=["a.b", "flag", "kind"], on_bad="skip")
    assert "5 rows: 2 missing y, 1 missing a.b, 1 out of range y, 1 missing kind" in caplog.text
    assert model.feature_names == ["a.b", "flag", "kind=u", "kind=v"]
    assert_is(model, [0, 2, 1, 0, 0])
    predicted = [row.prediction for row in predict(ragged, model).collect()]
    assert predicted[11:15] == [pytest.approx(22), None, None, pytest.approx(3)]


def test_a_retried_task_counts_its_rows_once(frame, table, tmp_path):
    def fail_once(batches):
        from pyspark import TaskContext

        task = TaskContext.get()
        yield from batches
        (tmp_path / f"{task.partitionId()}-{task.attemptNumber()}").touch()
        if task.attemptNumber() == 0:
            os._exit(1)

    model = fit(frame.mapInArrow(fail_once, frame.schema), target="y", features=AB)
    assert min(Counter(path.name[0] for path in tmp_path.iterdir()).values()) > 1
    assert model.n == ROWS
    assert_is(model, lstsq(table[AB], table.y))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": sr.LMS()}, "LMS depends on the order"),
        ({"model": sr.LinearRegression(window=10)}, "a window depends on the order"),
        ({"model": sr.LinearRegression(half_life=10)}, "give it in time"),
        ({"model": sr.LinearRegression(huber=True)}, "Huber"),
        ({"model": Lags(1) | sr.LinearRegression()}, "lags depend on the order"),
        ({"model": sr.PerKey(sr.LinearRegression())}, "needs key="),
        ({"target": "yy"}, "Did you mean 'y'"),
        ({"target": "city"}, "holds text; expected numbers"),
        ({"target": "a"}, "both the target and a feature"),
        ({"target": ["y", "z"], "model": sr.LinearRegression()}, "takes one target"),
    ],
)
def test_what_cannot_be_exact_is_refused_with_the_reason(frame, options, message):
    with pytest.raises(UsageError, match=message):
        fit(frame, **{"target": "y", "features": AB} | options)


def test_an_empty_frame_is_an_error(frame):
    with pytest.raises(UsageError, match="the frame has no rows"):
        fit(frame.limit(0), target="y", features=AB)


@pytest.mark.parametrize("day", ["date(at)", "date_format(at, 'dd/MM/yyyy')"])
def test_a_time_is_joined_from_a_date_and_an_hour(spark, day):
    x, hours = np.random.default_rng(0).normal(size=96), np.arange(96)
    y = np.where(hours < 48, -x, 2 * x)
    table = pd.DataFrame({"x": x, "y": y, "n": hours})
    frame = spark.createDataFrame(table).selectExpr(
        "x", "y", "n % 24 AS Hour", "date_add(DATE'1880-03-20', int(n / 24)) AS at"
    )
    frame = frame.selectExpr("x", "y", "Hour", f"{day} AS Date")
    model = sr.LinearRegression(half_life=timedelta(hours=12))
    model = fit(frame, target="y", time=["Date", "Hour"], model=model)
    expected = np.polyfit(x, y, 1, w=2.0 ** (hours / 24))[0]
    assert model.coef == pytest.approx([expected])


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamp_ntz"])
def test_a_feature_of_dates_is_epoch_seconds(spark, kind):
    days = spark.range(10).selectExpr("date_from_unix_date(int(id)) AS t", "id * 86400 AS y")
    frame = days.selectExpr(f"cast(t AS {kind}) AS t", "y")
    model = fit(frame, target="y", features="t")
    assert model.coef == pytest.approx([1])
    predicted = predict(frame, model).toPandas()
    assert predicted["prediction"].tolist() == pytest.approx(predicted["y"].tolist(), abs=1e-3)
