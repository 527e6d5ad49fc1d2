"""Every kind of object that learns, with rows that keep bringing new names, keys and categories."""

import copy
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

import streamreg as sr
from streamreg.features import Lags, OneHot, Polynomial, Terms

ROWS = 48
MINUTE = timedelta(seconds=60)

_rng = np.random.default_rng(0)
X = _rng.normal(size=(ROWS, 2))
Y = (X @ [2.0, -1.0] + _rng.normal(size=ROWS)).tolist()
T = (1.7e9 + 2.0 * np.arange(ROWS)).tolist()
KEYS = [f"k{k}" for k in _rng.integers(0, 1 + np.arange(ROWS) // 6)]
TEXT = [f"c{k}" for k in _rng.integers(0, 1 + np.arange(ROWS) // 12)]


@dataclass
class Subject:
    """`form` is what it learns from: numbers, text, keys, one input, targets or predictions."""

    make: Callable
    form: str = "numbers"
    times: Callable = T.__getitem__

    def row(self, i):
        x = {"a": float(X[i, 0])}
        if "one input" not in self.form:
            # A block's rows must have the same names, so these come every sixth row.
            x |= {"b": float(X[i, 1]), f"new{i // 6 % 4}": 0.5 + i % 3}
        return x | {"text": TEXT[i]} if "text" in self.form else x

    def teach(self, model, rows, method="one"):
        """Teach a range of rows, by `one`, or as a block by `many` or `predict`."""
        if method == "one":
            for i in rows:
                self._teach(model, "one", lambda column, i=i: column(i))
        else:
            self._teach(model, method, lambda column: [column(i) for i in rows])

    def _teach(self, model, method, take):
        x, y, t = take(self.row), take(Y.__getitem__), take(self.times)
        if "targets" in self.form:
            y = take(lambda i: {"p": Y[i], "q": -Y[i]})
        if hasattr(model, "update"):
            update = model.update if method == "one" else model.update_many
            guess = take(lambda i: float(X[i, 0]))
            given = {"metric": (y, guess), "sample": (x, y, guess)}.get(self.form, (x, y))
            update(*given, t=t)
        elif "step" in self.form:
            (model.learn_one if method == "one" else model.learn_many)(x, y)
        else:
            name = {"one": "learn_one", "many": "learn_many", "predict": "predict_learn_many"}
            getattr(model, name[method])(x, y, t=t, **self.key(take))

    def key(self, take=lambda column: column(0)):
        return {"key": take(KEYS.__getitem__)} if "keys" in self.form else {}

    def state_of(self, model):
        # To look at a sample is to score its pending rows, which changes how its sums round.
        return copy.deepcopy(model).rows if self.form == "sample" else state_of(model)

    def read(self, model):
        """Make each kind of call that changes nothing."""
        x, key = self.row(0), self.key()
        if hasattr(model, "predict_one"):
            model.predict_one(x, **key), model.predict_many([x, x], **key)
        for name in "n", "weights", "intercept", "categories", "C_xx", "expired":
            getattr(model, name, None)
        for name in "get", "scored", "worst", "__repr__":
            getattr(model, name, int)()
        if "step" in self.form:
            model.transform_one(x), model.transform_many([x, x], [1.0, 2.0])


def state_of(model):
    """Its whole state, through pickle, as one flat list of plain values."""
    return list(_leaves(pickle.loads(pickle.dumps(model))))


def _leaves(value):
    if isinstance(value, sr.PerKey):
        # A key gains new features only when it is next used.
        for slot in range(value._slots_used):
            value._model_in(slot)
    if hasattr(value, "_get_state"):
        value = [value._get_options(), value._get_state()]
    if isinstance(value, np.ndarray):
        value = value.ravel().tolist()
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _leaves(item)
    else:
        yield "NaN" if value != value else value


def exact(**options):
    return sr.LinearRegression(**options)


def daily(row):
    """Times for which a forecaster's state is small."""
    return 1.7e9 + 86_400.0 * row


SUBJECTS = {
    "exact": Subject(exact),
    "lasso": Subject(lambda: exact(l1=0.1, half_life=20)),
    "svd": Subject(lambda: exact(solver="svd", huber=True)),
    "window": Subject(lambda: exact(window=10, l2="auto")),
    "window in time": Subject(lambda: exact(window=MINUTE)),
    "simple": Subject(sr.SimpleRegression, "one input"),
    "targets": Subject(sr.MultiTargetRegression, "targets"),
    "LMS": Subject(lambda: sr.LMS(l1=0.01, huber=True)),
    "terms": Subject(
        lambda: Terms("a*text, spline(b), lag(y,2)") | sr.PerKey(exact(l2=1.0)), "text keys"
    ),
    "adaptive": Subject(sr.AdaptiveRegression),
    "keys": Subject(lambda: sr.PerKey(exact(l2=1.0), min_rows=2), "keys"),
    "keys that expire": Subject(lambda: sr.PerKey(sr.LMS(), expire_after=8, max_keys=4), "keys"),
    "keys with windows": Subject(lambda: sr.PerKey(exact(window=MINUTE, huber=True)), "keys"),
    "effects": Subject(lambda: sr.FixedEffects(cluster=True, half_life=MINUTE), "keys"),
    "steps and effects": Subject(lambda: OneHot() | sr.FixedEffects(l2=1.0), "text, keys"),
    "one-hot": Subject(lambda: OneHot(max_categories=3) | exact(l1=0.1), "text"),
    "lags": Subject(lambda: Lags(1, columns=["a"], target=2) | sr.AdaptiveRegression()),
    "polynomial": Subject(lambda: Polynomial() | OneHot() | sr.LMS(), "text"),
    "steps and keys": Subject(lambda: OneHot() | sr.PerKey(exact()), "text, keys"),
    "steps": Subject(lambda: Lags(2, target=1) | OneHot(), "text, step"),
    "forecaster": Subject(lambda: sr.Forecaster(1), "text", daily),
    "forecasters": Subject(lambda: sr.PerKey(sr.Forecaster(1)), "one input, keys", daily),
    "moments": Subject(sr.Moments, "targets"),
    "metric": Subject(lambda: sr.metrics.R2(window=MINUTE), "metric"),
    "sample": Subject(lambda: sr.Sample(8, warmup=0), "sample"),
}
