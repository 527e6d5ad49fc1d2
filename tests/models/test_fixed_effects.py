"""`FixedEffects` against the fit with a dummy for each key."""

import copy
import pickle
import subprocess
import sys
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import signal

import streamreg as sr
from streamreg.features import OneHot
from streamreg.models import fixed_effects

MINUTES = timedelta(minutes=3)
OPTIONS = [
    {},
    {"l2": 2.0},
    {"l1": 5.0, "standardize": True},
    {"half_life": 150},
    {"half_life": MINUTES},
]
every_kind = pytest.mark.parametrize("options", OPTIONS, ids=str)


def panel(rows=400, keys=12, seed=0):
    """X, y, w, t and the keys, whose effects go with their features. The last has one row."""
    rng = np.random.default_rng(seed)
    key = np.append(rng.integers(0, keys - 1, rows - 1), keys - 1)
    effects = 10 * rng.normal(size=keys)
    X = rng.normal(size=(rows, 3)) + effects[key, None] * [0.3, 0, -1]
    y = effects[key] + X @ [2, -1, 0.1] + rng.normal(size=rows) * (1 + key % 3)
    t = 1.7e9 + np.arange(rows) + rng.uniform(0, 9, rows)
    return X, y, rng.uniform(0.2, 3, rows), t, key


def design(X, key):
    return np.column_stack([key[:, None] == np.unique(key), X]).astype(float)


def fitted(X, y, w, t, key, **options):
    model = sr.FixedEffects(**options)
    model.learn_many(X, y, w, t, key=key)
    return model


def assert_same(model, other, X, key):
    assert model.n == other.n
    assert model.effects == pytest.approx(other.effects, rel=1e-9)
    for cov in ["classical", *["cluster"] * bool(model.cluster)]:
        ours, theirs = model.summary(cov=cov), other.summary(cov=cov)
        for name in "coef", "stderr", "df_resid", "r2", "f":
            assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-9, atol=1e-12)
    intervals = [m.predict_interval_many(X, key=key) for m in (model, other)]
    assert_allclose(*intervals, rtol=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_fit_its_errors_and_its_intervals_are_those_of_dummies(weighted):
    X, y, w, t, key = panel()
    w = w if weighted else np.ones(len(y))
    model, oracle = fitted(X, y, w, t, key), sm.WLS(y, design(X, key), weights=w).fit()
    summary = model.summary(cov="classical")
    assert_allclose(summary.coef[1:], oracle.params[12:], rtol=1e-10)
    assert_allclose(summary.cov[1:, 1:], oracle.cov_params()[12:, 12:], rtol=1e-9)
    assert_allclose(summary.ci[1:], oracle.conf_int()[12:], rtol=1e-9)
    assert (summary.df_resid, summary.rank, summary.absorbed) == (oracle.df_resid, 15, 12)
    assert_allclose(
        [summary.r2, summary.adj_r2, summary.sigma2, summary.loglik, summary.aic, summary.bic],
        [oracle.rsquared, oracle.rsquared_adj, oracle.scale, oracle.llf, oracle.aic, oracle.bic],
        rtol=1e-10,
    )
    slopes = oracle.f_test(np.eye(15)[12:])
    assert_allclose([summary.f, summary.f_p], [slopes.fvalue, slopes.pvalue], rtol=1e-8)
    only_keys = sm.WLS(y, design(X[:, :0], key), weights=w).fit()
    assert summary.within_r2 == pytest.approx(1 - oracle.ssr / only_keys.ssr)
    mean_effect = oracle.t_test(np.append(np.bincount(key, w) / w.sum(), [0, 0, 0]))
    assert_allclose([model.intercept, summary.stderr[0]], [*mean_effect.effect, *mean_effect.sd[0]])

    frame = model.to_frame().sort("key")
    assert_allclose(frame["intercept"], oracle.params[:12], rtol=1e-9)
    assert_allclose(frame["stderr_intercept"], oracle.bse[:12], rtol=1e-9)
    assert frame["rows"].to_list() == np.bincount(key).tolist()
    assert model.effects == dict(zip(frame["key"], frame["intercept"], strict=True))

    bounds = oracle.get_prediction(design(X + 1, key), weights=w).conf_int(obs=True, alpha=0.1)
    assert_allclose(model.predict_interval_many(X + 1, 0.9, w, key=key), bounds.T, rtol=1e-9)
    assert_allclose(model.predict_interval(X[5] + 1, 0.9, w[5], key=key[5]), bounds[5], rtol=1e-9)


@every_kind
def test_it_equals_our_own_fit_with_dummies_or_with_the_keys_means_taken_off(options):
    X, y, w, t, key = panel()
    model, plain = fitted(X, y, w, t, key, **options), sr.LinearRegression(**options)
    if options.keys() & {"l1", "l2"}:
        means = np.linalg.lstsq(
            design(X[:, :0], key) * w[:, None] ** 0.5, np.c_[X, y] * w[:, None] ** 0.5
        )[0]
        within = np.c_[X, y] - means[key]
        # A penalty is in units of the spread over all the keys.
        units = np.sqrt(np.cov(X.T, aweights=w, ddof=0).diagonal()) ** model.standardize
        plain = plain.clone({"standardize": False})
        plain.learn_many(within[:, :3] / units, within[:, 3], w)
        assert_allclose(model.coef, plain.coef / units, rtol=1e-8)
        return
    plain.learn_many(design(X, key)[:, 1:], y, w, t)
    ours, theirs = model.summary(cov="classical"), plain.summary(cov="classical")
    for name in "coef", "stderr", "p", "vif":
        assert_allclose(getattr(ours, name)[-3:], getattr(theirs, name)[-3:], rtol=1e-9)
    assert_allclose([ours.df_resid, ours.r2], [theirs.df_resid, theirs.r2], rtol=1e-10)
    expected = plain.predict_interval_many(design(X, key)[:, 1:])
    assert_allclose(model.predict_interval_many(X, key=key), expected, rtol=1e-9)


def test_under_a_half_life_the_errors_are_the_sandwich_of_the_decayed_rows():
    X, y, w, t, key = panel()
    d, Z = 0.5 ** ((t.max() - t) / 180), design(X, key)
    bread = np.linalg.inv(Z.T @ (Z * (d * w)[:, None]))
    coef, n = bread @ (Z.T @ (d * w * y)), d.sum() ** 2 / (d @ d)
    sigma2 = (d * w) @ (y - Z @ coef) ** 2 / d.sum() * n / (n - 15)
    stderr = np.sqrt(sigma2 * np.diag(bread @ (Z.T @ (Z * (d * d * w)[:, None])) @ bread))
    model = fitted(X, y, w, t, key, half_life=MINUTES)
    summary, frame = model.summary(cov="classical"), model.to_frame().sort("key")
    assert_allclose([*frame["intercept"], *summary.coef[1:]], coef, rtol=1e-9)
    assert_allclose([*frame["stderr_intercept"], *summary.stderr[1:]], stderr, rtol=1e-9)


def placebo_summaries(periods, keys, persistence, runs=40):
    """Each key has a feature and a target that are unrelated AR(1) series. Two shards merge."""
    rng, key = np.random.default_rng(0), np.tile(np.arange(keys), periods)
    for _ in range(runs):
        noise = rng.normal(size=(2, periods + 20, keys))
        x, y = signal.lfilter([1], [1, -persistence], noise, axis=1)[:, 20:].reshape(2, -1) + key
        first, second = (
            fitted(x[rows, None], y[rows], None, None, key[rows])
            for rows in np.split(np.arange(len(key)), [len(key) // 3])
        )
        yield first.merge(second).summary()


@pytest.mark.parametrize(("periods", "keys"), [(1000, 2), (20, 100)])
def test_by_default_a_persistent_placebo_is_seldom_significant(periods, keys):
    assert np.mean([s.p[1] < 0.05 for s in placebo_summaries(periods, keys, 0.9, 100)]) <= 0.125
    assert np.mean([s.cov_type == "classical" for s in placebo_summaries(periods, keys, 0)]) >= 0.9


@pytest.mark.parametrize("cluster", [False, True, "auto"])
@pytest.mark.parametrize("half_life", [None, MINUTES])
def test_groups_of_keys_hold_their_scatter_through_merges_new_features_and_saves(
    cluster, half_life, monkeypatch
):
    monkeypatch.setattr(fixed_effects, "AUTO_CLUSTER_BYTES", 80 * 12)
    X, y, w, t, key = panel()
    X[:150, 2] = 0.0
    frame, options = (
        pd.DataFrame(X, columns=list("abc")),
        {"cluster": cluster, "half_life": half_life},
    )
    first, second = (
        fitted(frame[names][rows], y[rows], w[rows], t[rows], key[rows], **options)
        for names, rows in [(["a", "b"], slice(150)), (["c", "b", "a"], slice(150, None))]
    )
    keys = copy.deepcopy(first.merge(second))._keys
    weights, expected = w * 0.5 ** ((t.max() - t) / 180 * bool(half_life)), np.zeros((24, 10))
    for k, group in zip(keys.index.keys, keys.group_of_each(), strict=True):
        own = key == k
        scatter = np.cov(np.c_[X, y][own].T, aweights=weights[own], ddof=0) * weights[own].sum()
        expected[group] += scatter[np.tril_indices(4)]
    assert_allclose(keys.by_group(12)[:, 1:], expected, rtol=1e-9, atol=1e-9)


def test_keys_that_have_faded_do_not_use_up_the_degrees_of_freedom():
    rng, key = np.random.default_rng(0), np.arange(40_000) // 4
    x = rng.normal(size=len(key))
    model = sr.FixedEffects(half_life=1000)
    model.learn_many(x[:, None], key + x + rng.normal(size=len(key)), key=key)
    assert model.summary().sigma2 == pytest.approx(1, rel=0.12)


@every_kind
def test_blocks_equal_the_loop(options, monkeypatch):
    monkeypatch.setattr(fixed_effects, "LOOP_ROWS", 2)
    X, y, w, t, key = panel(150)
    w[::7] = 0.0
    looped, scored = (sr.FixedEffects(cluster=True, **options) for _ in range(2))
    expected = []
    for row in range(len(y)):
        expected.append(looped.predict_one(X[row], key=key[row]))
        looped.learn_one(X[row], y[row], w[row], t[row], key=key[row])
    halves = [[part[rows] for part in (X, y, w, t, key)] for rows in (slice(60), slice(60, None))]
    predicted = [scored.predict_learn_many(*half[:4], key=half[4]) for half in halves]
    assert_allclose(np.concatenate(predicted), expected, rtol=1e-7, atol=1e-8)
    assert_same(scored, looped, X, key)
    assert_same(fitted(X, y, w, t, key, cluster=True, **options), looped, X, key)
    one_by_one = [looped.predict_one(x, key=k) for x, k in zip(X, key + 3, strict=True)]
    assert_allclose(looped.predict_many(X, key=key + 3), one_by_one)


def test_a_block_of_several_parts_keeps_each_row_with_its_key(monkeypatch):
    X, y, _, _, key = panel()
    whole = sr.FixedEffects().predict_learn_many(X, y, key=key)
    monkeypatch.setattr("streamreg.models.base.PART_VALUES", 100)
    assert_allclose(sr.FixedEffects().predict_learn_many(X, y, key=key), whole)


@pytest.mark.parametrize("options", [{}, {"l2": 2.0}, {"half_life": MINUTES}], ids=str)
@pytest.mark.parametrize("split", [0, 1, 130, 399])
def test_a_merge_equals_one_stream_whatever_the_order_of_the_features(options, split):
    X, y, w, t, key = panel()
    X[:split, 2] = 0.0
    frame = pd.DataFrame(X, columns=list("abc"))
    whole = fitted(frame, y, w, t, key, cluster=True, **options)
    first, second = (
        fitted(frame[names][rows], y[rows], w[rows], t[rows], key[rows], cluster=True, **options)
        for names, rows in [(["a", "b"], slice(split)), (["c", "b", "a"], slice(split, None))]
    )
    if not split:
        first = sr.FixedEffects(cluster=True, feature_names=list("abc"), **options)
    untouched = pickle.dumps(second)
    assert_same(first.merge(second), whole, frame, key)
    assert pickle.dumps(second) == untouched


def test_a_feature_that_comes_later_was_zero_until_then():
    X, y, w, _, key = panel()
    X[:200, 2] = 0.0
    options = {"cluster": True, "half_life": 200}
    frame = pd.DataFrame(X, columns=list("abc"))
    model = fitted(frame[["a", "b"]][:200], y[:200], w[:200], None, key[:200], **options)
    for row in range(200, 400):
        model.learn_one(frame.iloc[row].to_dict(), y[row], w[row], key=key[row])
    assert_same(model, fitted(frame, y, w, None, key, **options), frame, key)


def test_large_levels_cost_no_digits():
    X, y, w, t, key = panel(4000)
    X, y = np.round(X * 1024) / 1024, np.round(y * 1024) / 1024
    levels = 1e10 * (key - 5.0)
    near, far = fitted(X, y, w, t, key), fitted(X + levels[:, None], y - levels, w, t, key)
    assert_allclose(far.coef, near.coef, rtol=1e-10)
    assert_allclose(*(m.summary(cov="classical").stderr[1:] for m in (far, near)), rtol=1e-10)


@pytest.mark.parametrize("half_life", [None, 300])
def test_features_that_the_keys_explain_are_aliased(half_life):
    X, y, w, t, key = panel(3000)
    level = 1000.1 * np.sin(key)
    model = fitted(np.c_[level, X, X[:, 0] + level], y, w, t, key, half_life=half_life)
    plain, summary = fitted(X, y, w, t, key, half_life=half_life), model.summary(cov="classical")
    assert summary.aliased == [0, 4]
    assert_allclose(model.coef, [0, *plain.coef, 0], rtol=1e-9)
    assert_allclose(summary.stderr[2:5], plain.summary(cov="classical").stderr[1:], rtol=1e-9)


def test_a_new_key_is_treated_as_a_new_category_is():
    X, y, w, t, key = panel()
    frame = pd.DataFrame(X, columns=list("abc"))
    model, one_hot = fitted(frame, y, w, t, key), OneHot() | sr.LinearRegression()
    one_hot.learn_many(frame.assign(key=key.astype(str)), y, w)
    model.learn_one(frame.iloc[0].to_dict(), 1e6, 0.0, key="weightless")
    row = {"a": 1.0, "b": 2.0, "c": 3.0}
    expected = one_hot.predict_interval(row | {"key": "new"})
    for new in "new", "weightless":
        assert_allclose(model.predict_interval(row, key=new), expected, rtol=1e-9)
    assert "weightless" not in model.effects


def test_one_hot_in_front_gives_two_way_effects():
    X, y, _, _, key = panel()
    day = np.random.default_rng(1).integers(0, 4, len(y))
    day[0] = 0
    frame = pd.DataFrame(X, columns=list("abc")).assign(day=day.astype(str))
    model = OneHot() | sr.FixedEffects(cluster=True)
    model.learn_many(frame, y + day, key=key)
    Z = design(np.c_[X, day[:, None] == [1, 2, 3]], key)
    names = ["a", "b", "c", "day=1", "day=2", "day=3"]
    for cov, kind in (
        ("classical", {}),
        ("cluster", {"cov_type": "cluster", "cov_kwds": {"groups": key}}),
    ):
        oracle, summary = sm.OLS(y + day, Z).fit(**kind), model.summary(cov=cov)
        places = [summary.names.index(name) for name in names]
        assert summary.baselines == ["day=0"]
        assert_allclose(summary.coef[places], oracle.params[12:], rtol=1e-9)
        assert_allclose(summary.stderr[places], oracle.bse[12:], rtol=1e-9)
    assert [model.effects[k] for k in range(12)] == pytest.approx(oracle.params[:12])
    assert_allclose(model.predict_many(frame, key=key), oracle.fittedvalues, rtol=1e-9)


@every_kind
def test_a_saved_model_goes_on_as_if_it_had_not_stopped(options, tmp_path):
    X, y, w, t, key = panel()
    t[199] += 1e6
    model = fitted(X[:200], y[:200], w[:200], t[:200], key[:200], cluster=True, **options)
    sr.save(model, tmp_path / "m")
    copies = [sr.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    held, before = model._get_state(), pickle.dumps(model._get_state())
    found = [
        m.predict_learn_many(X[200:], y[200:], t=t[200:] + 1e6, key=key[200:])
        for m in [model, *copies]
    ]
    assert all(np.array_equal(each, found[0]) for each in found)
    assert pickle.dumps(held) == before


@pytest.mark.parametrize("stray", [0, 200])
def test_a_stray_time_fades_no_key(stray):
    X, y, w, t, key = panel()
    t[stray] += 1e8
    others = (np.delete(part, stray, axis=0) for part in (X, y, w, t, key))
    model, clean = fitted(X, y, w, t, key, half_life=MINUTES), fitted(*others, half_life=MINUTES)
    assert model.effects == pytest.approx(clean.effects, rel=1e-9)


def test_a_refused_row_or_block_changes_nothing():
    X, y, w, t, key = panel(50)
    model = fitted(X, y, w, t, key)
    before = pickle.dumps(model)
    for refused, message in [
        (lambda: model.learn_one(X[0], 1.0), "key is missing"),
        (lambda: model.predict_one(X[0], key=[1]), "key is a list"),
        (lambda: model.learn_one(X[0], np.nan, key="new"), "target"),
        (lambda: model.learn_many(X[:2], y[:2], key=["new", None]), "key in row 1 is missing"),
        (lambda: model.learn_many(X[:2], y[:2], key=["new"]), "key has 1 rows"),
        (lambda: model.merge(sr.FixedEffects(cluster=True)), "cluster"),
    ]:
        with pytest.raises(ValueError, match=message):
            refused()
    assert pickle.dumps(model) == before


def test_rows_with_gaps_are_skipped_alike_by_row_and_by_block():
    X, y, w, t, key = panel(200)
    X[9::9, 1], y[14::14], key[9] = np.nan, np.nan, 99
    looped, scored, expected = sr.FixedEffects(missing="skip"), sr.FixedEffects(missing="skip"), []
    for row in range(len(y)):
        expected.append(looped.predict_one(X[row], key=key[row]))
        looped.learn_one(X[row], y[row], w[row], key=key[row])
    assert_allclose(scored.predict_learn_many(X, y, w, key=key), expected, rtol=1e-7, atol=1e-8)
    whole = ~np.isnan(X[:, 1] + y)
    clean = fitted(*(part[whole] for part in (X, y, w, t, key)))
    for model in looped, scored, fitted(X, y, w, t, key, missing="skip"):
        assert_same(model, clean, X[whole], key[whole])
        assert (model.skipped, model._keys.index.keys) == ((~whole).sum(), list(clean.effects))
        assert np.isnan(model.predict_interval_many(X[18:19], key=key[18:19])).all()


def test_a_model_without_rows_or_features_still_answers():
    model = sr.FixedEffects(cluster=True)
    assert (model.predict_one({"a": 1}, key=1), model.effects, len(model.to_frame())) == (0, {}, 0)
    assert model.predict_interval({"a": 1}, key=1) == (-np.inf, np.inf)
    assert model.summary(cov="cluster").n == 0
    for key, y in ("a", 1), ("a", 3), ("b", 8):
        model.learn_one({}, y, key=key)
    assert (model.effects, model.summary().df_resid) == ({"a": 2, "b": 8}, 1)


def test_the_rows_of_keys_past_the_memory_limit_are_counted_and_bias_nothing(monkeypatch, caplog):
    monkeypatch.setattr(fixed_effects, "MAX_KEY_BYTES", 1000)
    X, y, w, t, key = panel()
    model = fitted(X, y, w, t, key)
    kept = np.isin(key, list(model.effects))
    assert 0 < model.overflow == np.count_nonzero(~kept)
    assert "not learned" in caplog.text
    assert_allclose(model.coef, fitted(*(part[kept] for part in (X, y, w, t, key))).coef)
    with pytest.raises(ValueError, match="more keys than the limit"):
        model.clone().merge(model)


def test_cluster_auto_gives_up_the_keys_scatters_once_they_are_large(monkeypatch):
    monkeypatch.setattr(fixed_effects, "AUTO_CLUSTER_BYTES", 80 * 12)
    X, y, w, t, key = panel()
    model = fitted(X[:-1], y[:-1], w[:-1], None, key[:-1], cluster="auto")
    assert model.summary(cov="cluster").cov_type == "cluster"
    merged = copy.deepcopy(model).merge(
        fitted(X[-1:], y[-1:], w[-1:], None, key[-1:], cluster="auto")
    )
    model.learn_one(X[-1], y[-1], w[-1], key=key[-1])
    for each in copy.deepcopy(model), merged:
        assert each.effects == pytest.approx(fitted(X, y, w, t, key).effects)
        with pytest.raises(ValueError, match="cluster=True"):
            each.summary(cov="cluster")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_million_keys_with_10_features_take_under_400_mb():
    program = """
import numpy as np, streamreg as sr
model, X = sr.FixedEffects(), np.random.default_rng(0).normal(size=(20_000, 10))
for start in range(0, 1_000_000, 20_000):
    model.learn_many(X, X[:, 0], key=[f"key{k}" for k in range(start, start + 20_000)])
assert model.summary().absorbed == 1_000_000
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) * 1024 < 400e6
