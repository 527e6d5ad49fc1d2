"""Series of public calls on any estimator, alone, for each key, or behind transformers.

Three models hear the same rows. `model` is also read, saved and given bad rows, and must equal
`quiet`, which is not, to the last bit. `looped` takes rows one by one, and must be close to them.
"""

import copy
import pickle
import warnings
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import streamreg as sr
from fuzz import rows
from fuzz.choices import Choices
from streamreg.errors import ConvergenceWarning
from streamreg.features import Lags, OneHot, Polynomial, blocks
from streamreg.models import base
from streamreg.models.exact import block_update, least_squares

PATH = Path("fuzzed.model")
KEYS = [[0], [0, 1, 2], [-1, -2, 2**61 - 1, 2**62], ["a", "b", 1, 1.0, (1, "a"), b"a"], range(40)]
SEEDS = [np.random.default_rng(seed).bytes(120) for seed in range(100)]

# So that short blocks take the paths of long ones.
base.SLICE_VALUES, base.PRODUCT_VALUES, blocks.SLICE_VALUES = 100, 50, 200
base.PART_VALUES = 400
least_squares.NOGIL_ROWS, least_squares.NOGIL_WORK = 5, 500
block_update.CHUNK_VALUES = 200
block_update.worth_it = lambda rows, size: rows >= max(2 * size, 20)


def estimator(choose: Choices):
    kind, intercept = choose.below(6), {"fit_intercept": not choose.rarely()}
    if kind == 0:
        return sr.AdaptiveRegression()
    huber = choose.pick(None, None, True)
    if kind == 1:
        rule = {"normalize": not choose.rarely(), "learning_rate": choose.pick(None, 0.01, 9.0)}
        penalties = {"l1": choose.pick(0, 0.1), "l2": choose.pick(0, 0.1)}
        return sr.LMS(huber=huber, **rule, **penalties, **intercept)
    options = {"window": choose.pick(*rows.SPANS), "half_life": choose.pick(None, *rows.SPANS)}
    if kind == 2:
        return sr.SimpleRegression(**options, **intercept)
    options |= reading_options(choose) | intercept
    if kind == 3:
        return sr.MultiTargetRegression(**options)
    return sr.LinearRegression(huber=huber, **options)


def reading_options(choose: Choices) -> dict:
    penalty = choose.pick({}, {}, {"l2": 1.0}, {"l1": 0.5}, {"l1": 0.5, "l2": 1.0})
    if choose.rarely():
        penalty = choose.pick({"l1": "auto"}, {"l2": "auto"}, {"solver": "svd"}, {"solver": "cg"})
    return {"l1": 0.0, "l2": 0.0, "solver": "qr", "standardize": choose.rarely()} | penalty


def as_array(prediction) -> np.ndarray:
    return np.ravel(list(prediction.values()) if isinstance(prediction, dict) else prediction)


class Trial:
    def __init__(self, choose: Choices) -> None:
        self.choose, self.now = choose, 1.7e9
        self.wild, self.named, self.keyed = (choose.below(3) == 0 for _ in range(3))
        model = self.estimator = estimator(choose)
        self.targets = (2,) if isinstance(model, sr.MultiTargetRegression) else ()
        self.width = 1 if isinstance(model, sr.SimpleRegression) else choose.pick(1, 2, 3, 5, 26)
        if self.keyed:
            limits = {"max_keys": choose.pick(1000, 2), "min_rows": choose.pick(None, 1)}
            model = sr.PerKey(model, expire_after=choose.pick(None, *rows.SPANS), **limits)
        if self.width in (2, 3):
            self.named |= (first := choose.rarely())
            steps = [Lags(2, target=1), Polynomial(2), OneHot(["x0"], max_categories=4)]
            for step in [step for step in steps if first and choose.below(2)]:
                model = step | model
        self.model, self.quiet, self.looped = (model.clone() for _ in range(3))
        # Each key's rows in a model of their own, for as long as all came in blocks.
        keeps_all = type(model) is sr.PerKey and not model.expire_after and model.max_keys > 2
        self.alone = {} if keeps_all and not (self.wild or self.named) else None

    def draw(self, count: int) -> tuple[list[str], dict]:
        choose, wild, names = self.choose, self.wild, [f"x{k}" for k in range(self.width)]
        if choose.rarely():
            names = choose.pick(names[1:] or names, [*names, "z"], names[::-1], ["a", *names])
        block = {
            "X": rows.numbers(choose, (count, len(names)), wild),
            "y": rows.numbers(choose, (count, *self.targets), wild),
            "w": rows.weights(choose, count, wild),
            "t": rows.times(choose, count, self.now),
        }
        self.now = block["t"].max(initial=self.now)
        if self.keyed:
            keys = choose.pick(*KEYS)
            block["key"] = [keys[k] for k in choose.generator().integers(0, len(keys), count)]
        return names, block

    def one_by_one(self, names: list[str], block: dict):
        for x, *rest in zip(*block.values(), strict=True):
            row = dict(zip(names, x.tolist(), strict=True)) if self.named else x
            yield row, dict(zip(list(block)[1:], rest, strict=True))

    def loop(self, model, names: list[str], block: dict) -> list[np.ndarray]:
        predictions = []
        for x, rest in self.one_by_one(names, block):
            key = {"key": rest["key"]} if self.keyed else {}
            predictions.append(as_array(model.predict_one(x, **key)))
            model.learn_one(x, **rest)
        return predictions

    def teach_alone(self, names: list[str], block: dict) -> None:
        if self.alone is None:
            return
        for x, rest in self.one_by_one(names, block):
            if (key := rest.pop("key")) not in self.alone:
                self.alone[key] = self.estimator.clone()
            self.alone[key].learn_one(x, **rest)
        for key, own in islice(self.alone.items(), 3):
            np.testing.assert_allclose(self.model.models[key].coef, own.coef, rtol=1e-5, atol=1e-5)

    def accepted(self, call):
        """The result of `call` on `model`, in a list that is empty if it was refused."""
        before = self.model.n, self.model.feature_names
        try:
            result = call(self.model)
        except ValueError as error:
            assert type(error) is not np.linalg.LinAlgError
            assert (self.model.n, self.model.feature_names) == before
            return []
        np.testing.assert_array_equal(result, call(self.quiet))
        return [result]

    def learn_block(self) -> None:
        choose = self.choose
        names, block = self.draw(choose.pick(1, 2, 0, 7, 20, 3, 12, 420 if choose.rarely() else 60))
        given = {k: v if k == "key" else rows.disguised(choose, v) for k, v in block.items()}
        if self.named:
            columns = [rows.disguised(choose, column) for column in block["X"].T]
            given["X"] = dict(zip(names, columns, strict=True))
            if choose.rarely():
                frame = choose.pick(pd.DataFrame, pl.DataFrame, pa.table)
                # Sorted, as the names of the loop's dicts enter the other model.
                given["X"] = frame(
                    {name: block["X"][:, names.index(name)] for name in sorted(names)}
                )
        if self.keyed and all(type(key) is int for key in block["key"]) and choose.below(2):
            given["key"] = np.array(block["key"], dtype=int)
        method = choose.pick("predict_learn_many", "learn_many")

        def learn(model) -> np.ndarray | None:
            predicted = getattr(model, method)(**given)
            return None if predicted is None else np.asarray(predicted)

        for predicted in self.accepted(learn):
            self.teach_alone(names, block)
            expected = self.loop(self.looped, names, block)
            if predicted is not None and not self.wild:
                # Before its first row, a model of several targets predicts none.
                known = [k for k, row in enumerate(expected) if row.size]
                theirs = np.ravel([expected[k] for k in known])
                np.testing.assert_allclose(predicted[known].ravel(), theirs, rtol=1e-5, atol=1e-5)
            assert self.model.n == self.looped.n

    def learn_row(self) -> None:
        [(x, rest)] = self.one_by_one(*self.draw(1))
        self.alone = None
        given = x if self.named else rows.disguised(self.choose, x)
        if self.named and self.choose.below(2):
            # Other key objects, other types of numbers, and perhaps another order.
            kind = self.choose.pick(float, np.float64, Fraction)
            pairs = [("".join(k), kind(v) if np.isfinite(v) else v) for k, v in x.items()]
            x = given = dict(self.choose.pick(pairs, pairs[::-1]))
        if self.choose.rarely():
            odd = self.choose.pick(None, "1", [], [[1.0]], {}, 1j, 10**400, b"x", {1}, -1)
            spoiled = self.choose.pick("x", *rest)
            x, given, rest = (odd, odd, rest) if spoiled == "x" else (x, x, rest | {spoiled: odd})
        if self.accepted(lambda model: model.learn_one(given, **rest)):
            self.looped.learn_one(x, **rest)

    def read(self) -> None:
        names, block = self.draw(self.choose.pick(1, 30))
        x, rest = next(self.one_by_one(names, block))
        model, key = self.model, {"key": rest["key"]} if self.keyed else {}
        X = dict(zip(names, block["X"].T, strict=True)) if self.named else block["X"]
        for predicted in self.accepted(lambda model: model.predict_many(X, **key)):
            if not self.wild:
                first = as_array(model.predict_one(x, **key))
                np.testing.assert_allclose(np.ravel(predicted[0]), first, rtol=1e-7, atol=1e-7)
        for prediction in self.accepted(lambda model: as_array(model.predict_one(x, **key))):
            assert self.wild or np.isfinite(prediction).all()
        readings = [lambda: (model.weights, model.intercept, repr(model))]
        if hasattr(self.estimator, "predict_interval"):
            readings.append(lambda: model.predict_interval(x, **key))
        if hasattr(self.estimator, "summary"):
            readings += [lambda: str(model.summary()), lambda: model.path("l2")]
        if isinstance(model, sr.PerKey):
            count = self.choose.below(4)
            readings.append(lambda: (model.worst(count), [m.coef for m in model.models.values()]))
        with suppress(ValueError):
            self.choose.pick(*readings)()

    def save(self) -> None:
        if self.choose.rarely():
            sr.save(self.model, PATH)
            self.model = sr.load(PATH)
        else:
            self.model = pickle.loads(pickle.dumps(self.model))

    def change(self) -> None:
        self.alone = None
        if self.choose.below(2) and hasattr(self.estimator, "reconfigure"):
            options = reading_options(self.choose)
            if self.accepted(lambda model: model.reconfigure(**options)):
                self.looped.reconfigure(**options)
            return
        other = copy.deepcopy(self.quiet) if self.choose.below(2) else self.quiet.clone()
        with suppress(ValueError):
            self.loop(other, *self.draw(7))
        if self.accepted(lambda model: model.merge(other).n):
            self.looped.merge(other)


def check(data: bytes) -> None:
    choose = Choices(data)
    trial = Trial(choose)
    steps = [trial.learn_block] * 3 + [trial.learn_row, trial.read, trial.save, trial.change]
    with warnings.catch_warnings(action="ignore" if trial.wild else "error"):
        warnings.simplefilter("ignore", ConvergenceWarning)
        try:
            for _ in range(8):
                if choose:
                    choose.pick(*steps)()
            trial.read()
        except Exception as error:
            error.add_note(f"{type(trial.estimator).__name__} as {type(trial.model).__name__}")
            raise
