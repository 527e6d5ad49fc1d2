"""One-hot columns in exact models: the baseline, and categories that were never seen."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import streamreg as sr
from streamreg.features import OneHot, Polynomial

EFFECTS = {"north": 0.0, "east": 3.0, "south": -2.0, "centre": 7.0}
FORGETTING = [{}, {"window": 60}, {"half_life": 40}, {"fit_intercept": False}]


def rides(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    zone = ["north", *rng.choice(list(EFFECTS), rows - 1, p=[0.2, 0.5, 0.2, 0.1]).tolist()]
    day = ["sun", *rng.choice(["sun", "mon"], rows - 1).tolist()]
    X = pd.DataFrame({"km": rng.normal(5, 2, rows), "zone": zone, "day": day})
    slopes = 2 + 0.1 * X.zone.map(EFFECTS)
    return X, slopes * X.km + X.zone.map(EFFECTS) + (X.day == "mon") + rng.normal(size=rows)


def weights_of(rows, options):
    age = np.arange(rows)[::-1]
    return 0.5 ** (age / options.get("half_life", np.inf)) * (age < options.get("window", np.inf))


def mean_over_zones(formula, X, y, w, row):
    fit = smf.wls(formula, X.assign(y=y)[w > 0], weights=w[w > 0]).fit()
    shares = pd.Series(w).groupby(X.zone.to_numpy()).sum().loc[lambda s: s > 0] / w.sum()
    return (
        fit.predict(pd.DataFrame([row | {"zone": zone} for zone in shares.index])) @ shares.values
    )


@pytest.mark.parametrize("solver", ["qr", "cg"])
def test_the_summary_is_that_of_treatment_coding_against_the_first_category(solver):
    X, y = rides()
    model = OneHot() | sr.LinearRegression(solver=solver)
    model.learn_many(X, y)
    formula = "y ~ km + C(zone, Treatment('north')) + C(day, Treatment('sun'))"
    oracle, summary = smf.ols(formula, X.assign(y=y)).fit(), model.summary(cov="classical")
    assert summary.baselines == ["day=sun", "zone=north"]
    assert summary.aliased == []
    assert summary.names == ["intercept", *model.feature_names]
    assert summary.weights == model.weights
    assert model.weights["zone=north"] == model.weights["day=sun"] == 0
    for name, term in {"intercept": "Intercept", "zone=south": "south", "day=mon": "mon"}.items():
        ours, (theirs,) = summary.names.index(name), oracle.params.filter(like=term).index
        found = summary.coef[ours], summary.stderr[ours], summary.p[ours]
        expected = oracle.params[theirs], oracle.bse[theirs], oracle.pvalues[theirs]
        assert found == pytest.approx(expected, rel=1e-6)
    assert summary.f == pytest.approx(oracle.fvalue)
    marked = [line.split()[0] for line in str(summary).splitlines() if "baseline" in line]
    assert marked == summary.baselines
    assert model.moments.regress().weights == pytest.approx(model.weights)


def test_without_an_intercept_only_a_second_column_has_a_baseline():
    X, y = rides()
    model = OneHot() | sr.LinearRegression(fit_intercept=False)
    model.learn_many(X, y)
    assert model.summary().baselines == ["zone=north"]


@pytest.mark.parametrize("products", [False, True])
def test_coefficients_do_not_jump_when_a_category_arrives(products):
    X, y = rides()
    model = OneHot() | Polynomial(1 + products) | sr.LinearRegression()
    model.learn_many(X[["km", "zone"]], y)
    before, intercept = model.weights, model.intercept
    model.learn_one({"km": 3.0, "zone": "airport"}, 500.0)
    assert {name: model.weights[name] for name in before} == pytest.approx(before)
    assert model.intercept == pytest.approx(intercept)
    assert model.summary().baselines == ["zone=north", "km*zone=north"][: 1 + products]


@pytest.mark.parametrize("options", FORGETTING, ids=str)
@pytest.mark.parametrize("products", [False, True])
def test_an_unseen_category_gets_the_weighted_mean_of_the_effects(options, products):
    X, y = rides(400)
    model = OneHot() | Polynomial(1 + products) | sr.LinearRegression(**options)
    model.learn_many(X, y)
    formula = "y ~ I(km**2) + (km + zone + day)**2" if products else "y ~ km + zone + day"
    row = {"km": 6.0, "zone": "airport", "day": "mon"}
    expected = mean_over_zones(formula, X, y, weights_of(len(X), options), row)
    assert model.predict_one(row) == pytest.approx(expected)
    assert model.predict_many(pd.DataFrame([row] * 2000)).to_numpy() == pytest.approx(expected)
    assert np.mean(model.predict_interval(row)) == pytest.approx(expected)


def test_a_category_that_has_left_the_window_is_unseen_and_no_longer_the_baseline():
    X, y = rides()
    X.loc[0, "zone"] = "gone"
    model = OneHot() | sr.LinearRegression(window=100)
    model.learn_many(X, y)
    row = {"km": 6.0, "zone": "gone", "day": "mon"}
    expected = mean_over_zones("y ~ km + zone + day", X, y, weights_of(300, {"window": 100}), row)
    assert model.predict_one(row) == pytest.approx(expected)
    assert model.summary().baselines == ["day=sun", f"zone={X.zone[1]}"]


@pytest.mark.parametrize("options", [*FORGETTING, {"l2": 1.0}, {"huber": True}], ids=str)
@pytest.mark.parametrize("keyed", [False, True])
def test_a_block_that_brings_categories_is_predicted_as_its_rows_are(options, keyed):
    X, y = rides(1500)
    X.loc[[700, 701, 1400], "zone"] = ["airport", "airport", "docks"]
    keys = [{"key": i % 2} if keyed else {} for i in range(len(X))]
    estimator = sr.LinearRegression(**options)
    by_row = OneHot() | (sr.PerKey(estimator) if keyed else estimator)
    by_block, expected = by_row.clone(), []
    for x, target, key in zip(X.to_dict("records"), y, keys, strict=True):
        expected.append(by_row.predict_one(x, **key))
        by_row.learn_one(x, target, **key)
    found = by_block.predict_learn_many(X, y, **({"key": X.index % 2} if keyed else {}))
    assert found.to_numpy() == pytest.approx(expected, rel=1e-6, abs=1e-8)


@pytest.mark.parametrize("options", FORGETTING[:3], ids=str)
def test_a_key_takes_the_mean_of_its_own_effects_for_a_category_of_another_key(options):
    X, y = rides()
    model = OneHot() | sr.PerKey(sr.LinearRegression(**options))
    model.learn_many(X, y, key="a")
    model.learn_many(X.assign(zone="airport"), y + 100, key="b")
    row = {"km": 6.0, "zone": "airport", "day": "mon"}
    expected = mean_over_zones("y ~ km + zone + day", X, y, weights_of(len(X), options), row)
    assert model.predict_one(row, key="a") == pytest.approx(expected)
    assert np.mean(model.predict_interval(row, key="a")) == pytest.approx(expected)
    assert model.summary(key="a").baselines == ["day=sun", "zone=north"]


def test_merged_and_reloaded_models_keep_the_first_category_as_the_baseline(tmp_path):
    X, y = rides()
    whole, first, second = (OneHot() | sr.LinearRegression() for _ in range(3))
    whole.learn_many(X, y)
    first.learn_many(X[:3], y[:3])
    second.learn_many(X[3:], y[3:])
    sr.save(first.merge(second), tmp_path / "model")
    merged, row = sr.load(tmp_path / "model"), {"km": 6.0, "zone": "airport", "day": "mon"}
    assert merged.weights == pytest.approx(whole.weights)
    assert merged.predict_interval(row) == pytest.approx(whole.predict_interval(row))


@pytest.mark.parametrize(("count", "spread"), [(3, 10.0), (12, 10.0), (12, 0.0)])
def test_the_interval_of_an_unseen_category_holds_its_share_of_new_ones(count, spread):
    rng, inside = np.random.default_rng(1), []
    codes = np.arange(120) % count
    X = {f"zone={k}": 1.0 * (codes == k) for k in range(count)}
    for _ in range(200):
        model = sr.LinearRegression()
        model.learn_many(X, rng.normal(0, spread, count)[codes] + rng.normal(size=120))
        low, high = model.predict_interval({"zone=new": 1.0}, level=0.9)
        targets = rng.normal(0, np.hypot(spread, 1), 200)
        inside.append(np.mean((low < targets) & (targets < high)))
    assert 0.86 < np.mean(inside) < 0.94


def test_one_category_says_nothing_about_another():
    X, y = rides()
    model = OneHot() | sr.LinearRegression()
    model.learn_many(X.assign(zone="north"), y)
    assert model.predict_interval({"km": 6.0, "zone": "east", "day": "mon"}) == (-np.inf, np.inf)


@pytest.mark.parametrize("names", [["tag=a", "tag=b"], ["age>=18", "age>=65"]])
def test_flags_that_do_not_exclude_each_other_are_plain_numbers(names):
    flags = np.array([[0, 0], [1, 0], [1, 1], [0, 1]] * 10, dtype=float)
    model = sr.LinearRegression()
    model.learn_many(pd.DataFrame(flags, columns=names), 1 + flags @ [2, 4])
    assert model.predict_one(dict.fromkeys(names, 0.0)) == pytest.approx(1)
    assert model.summary().baselines == []


def test_categories_may_hold_the_signs_that_names_are_made_of():
    X, y = rides()
    labels = {"north": "5*", "east": "a=b", "south": "2*km", "centre": ""}
    plain, odd = (OneHot() | Polynomial(2) | sr.LinearRegression() for _ in range(2))
    plain.learn_many(X, y)
    odd.learn_many(X.assign(zone=X.zone.map(labels)), y)
    row = {"km": 6.0, "zone": "airport", "day": "mon"}
    assert odd.coef == pytest.approx(plain.coef)
    assert odd.predict_one(row) == pytest.approx(plain.predict_one(row))
