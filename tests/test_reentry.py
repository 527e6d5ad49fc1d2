"""Users' code that runs within a call: a value's `__float__`, a name's `__hash__`, a subclass."""

import copy
import pickle
import threading
from fractions import Fraction

import numpy as np
import pytest

import streamreg as sr
from streamreg.features import Lags, OneHot
from streamreg.features.step import Step
from tests.atomic_subjects import SUBJECTS, state_of


class Meddling:
    def __init__(self, act):
        self.act = act

    def __float__(self):
        self.act()
        return 1.0


class MeddlingName(str):
    def __hash__(self):
        self.act()
        return str.__hash__(self)

    def act(self):
        pass


MODELS = [sr.LinearRegression, sr.LMS, sr.AdaptiveRegression, lambda: sr.PerKey(sr.LMS())]


@pytest.mark.parametrize("learned", [False, True])
@pytest.mark.parametrize("place", [0, 29])
@pytest.mark.parametrize("form", [list, lambda values: dict(enumerate(values))])
@pytest.mark.parametrize("make", MODELS)
def test_a_row_that_its_own_value_empties_is_refused(make, form, place, learned):
    model = make()
    key = {"key": 1} if isinstance(model, sr.PerKey) else {}
    for _ in range(2 * learned):
        model.learn_one(form([0.5] * 30), 1.0, **key)
    before = state_of(model)
    for call in model.predict_one, lambda x, **key: model.learn_one(x, 1.0, **key):
        row = form([float(k) for k in range(30)])
        row[place] = Meddling(row.clear)
        with pytest.raises(ValueError, match="had 30 features, and then 0"):
            call(row, **key)
    assert state_of(model) == before


def test_a_dict_that_its_own_name_refills_is_refused():
    model, name = sr.LinearRegression(), MeddlingName("a")
    row = {name: 1.0}
    name.act = lambda: row.update(dict.fromkeys(range(100), 1.0))
    with pytest.raises(ValueError, match="while it was being read"):
        model.learn_one(row, 1.0)
    assert model.feature_names == []


def test_a_dict_whose_values_keep_replacing_themselves_is_refused():
    model, row, names = sr.LinearRegression(), {}, iter(range(50))

    def replace():
        row[next(names)] = Meddling(replace)
        del row[next(iter(row))]

    row["first"] = Meddling(replace)
    with pytest.raises(ValueError, match="while it was being read"):
        model.learn_one(row, 1.0)
    assert model.feature_names == []


def test_a_name_that_predicts_while_it_is_being_added_stays_within_the_model():
    model, name, found = sr.LinearRegression(), MeddlingName("last"), []
    columns = {**{f"a{k}": [1.0, 2.0] for k in range(300)}, name: [0.0, 1.0]}
    row = {f"a{k}": 1.0 for k in range(300)}
    name.act = lambda: found.append(model.predict_one(row))
    model.learn_many(columns, [0.0, 0.0])
    assert set(found) == {0.0}


@pytest.mark.parametrize("learn", [False, True])
def test_a_list_of_keys_that_its_own_key_empties_is_read_as_it_was(learn):
    model, keys = sr.PerKey(sr.LinearRegression(), min_rows=1), [f"k{k}" for k in range(500)]
    model.learn_many(np.ones(500), np.arange(500), key=keys)
    keys[0] = MeddlingName("k0")
    keys[0].act = keys.clear
    if learn:
        predicted = model.predict_learn_many(np.ones(500), np.ones(500), key=keys)
    else:
        predicted = model.predict_many(np.ones(500), key=keys)
    np.testing.assert_allclose(predicted, np.arange(500))


@pytest.mark.parametrize("form", [list, dict])
def test_a_block_that_its_own_value_empties_is_learned_as_it_was(form):
    model, column = sr.LinearRegression(), [0.0, 0.0, 2.0]
    column[1] = Meddling(column.clear)
    model.learn_many(column if form is list else {"x": column}, [0, 3, 6])
    assert model.coef.tolist() == pytest.approx([3])


def test_steps_remember_a_row_as_it_was_given():
    model = Lags(1) | OneHot() | sr.LinearRegression()
    for _ in range(3):
        model.learn_one({"x": 5.0, "c": "a"}, 1.0)
    row = {"c": "b"}
    row["x"] = Meddling(row.clear)
    model.learn_one(row, 1.0)
    assert model.steps[0].transform_one({"x": 0})["x[t-1]"] == 1
    assert model.steps[1].categories == {"c": ["a", "b"]}


@pytest.mark.parametrize("inner", ["one", "many"])
@pytest.mark.parametrize("in_block", [False, True])
@pytest.mark.parametrize("name", ["lasso", "LMS", "keys", "one-hot", "moments"])
def test_a_value_cannot_teach_the_model_that_is_reading_it(name, in_block, inner):
    subject = SUBJECTS[name]
    model = subject.make()
    subject.teach(model, range(6))
    before = state_of(model)
    x = subject.row(0) | {"a": Meddling(lambda: subject.teach(model, range(6, 12), inner))}
    y, names = {"p": 1, "q": 1} if name == "moments" else 1, ["learn_one", "learn_many"]
    learn = getattr(model, (["update", "update_many"] if name == "moments" else names)[in_block])
    with pytest.raises(RuntimeError, match="one of its own calls"):
        learn(*(([x], [y]) if in_block else (x, y)), **subject.key())
    assert state_of(model) == before


def test_a_value_may_read_the_fit_but_not_overwrite_the_row_that_is_being_read():
    model = sr.PerKey(sr.LinearRegression())
    model.learn_many({"a": [0, 1], "b": [0, 0]}, [0, 2], key=1)
    for inner in lambda x: model.predict_one(x, key=1), model.pooled.predict_one:
        with pytest.raises(RuntimeError, match="one of its own calls"):
            model.learn_one({"a": 5.0, "b": Meddling(lambda f=inner: f({"a": 9.0}))}, 0, key=1)
    model.learn_one({"a": Meddling(lambda: model.weights), "b": 0.0}, 2, key=1)
    assert (model.n, model.weights) == (3, pytest.approx({"a": 2, "b": 0}))


def test_a_metric_counts_both_rows_when_a_value_updates_it():
    metric = sr.metrics.MAE(window=5)
    metric.update(Meddling(lambda: metric.update(5, 0)), 0)
    assert (metric.n, metric.get()) == (2, 3)


class Counting(sr.LinearRegression):
    calls = 0

    def __init__(self):
        super().__init__()
        self._lock = threading.Lock()

    def learn_one(self, x, y, w=1.0, t=None):
        with self._lock:
            self.calls += 1
            super().learn_one(x, y, w, t)

    def __reduce__(self):
        return *super().__reduce__()[:2], {"calls": self.calls}


class Doubled(Step):
    def transform_block(self, columns, t):
        return {name: 2 * values for name, values in columns.items()}


def test_a_step_without_options_or_an_init_is_copied():
    assert copy.deepcopy(Doubled()).clone().transform_one({"x": 1}) == {"x": 2}


def test_a_subclass_keeps_its_own_lock_and_is_copied_as_it_says():
    model = OneHot() | Counting()
    for x in range(4):
        model.learn_one({"x": x}, 2 * x)
    for twin in model, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert (twin.n, twin.estimator.calls, twin.weights) == (4, 3, pytest.approx({"x": 2}))


def test_values_of_any_type_are_read_alike_in_a_row_with_familiar_keys():
    model = sr.LinearRegression()
    for a, b in [(0.0, 0.0), (1, True), (np.float32(2), np.int64(0)), (Fraction(3), 1)]:
        model.learn_one({"a": a, "b": b}, 1 + 2 * float(a) + 5 * float(b))
    assert model.weights == pytest.approx({"a": 2, "b": 5})
    for bad in np.float32("nan"), 10**400, "1":
        with pytest.raises(ValueError, match="feature 'b'"):
            model.learn_one({"a": 1.0, "b": bad}, 1.0)
    assert model.n == 4
