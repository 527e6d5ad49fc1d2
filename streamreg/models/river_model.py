"""Any of river's regressors, behind the interface that the trainer asks of a model."""

from __future__ import annotations

import copy
import inspect
import pickle
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from streamreg.errors import UsageError
from streamreg.state import Stateful
from streamreg.table import Floats, Table
from streamreg.user_code import name_of


class RiverModel(Stateful, kind="RiverModel", version=1):
    """It learns a block row by row. `rejected` then says why the regressor failed on some.

    Its state is a pickle, which only `unpickle_into` ever opens.
    """

    def __init__(self, name: str = "") -> None:
        self.name = name
        self.n = 0
        self.regressor: Any = None
        self.rejected: dict[int, str] = {}
        self.one_hot: list[Any] | None = None
        """The text columns that the regressor gets as `column=category`, once a row has shown."""
        self._saved: dict[str, Any] = {}

    @classmethod
    def of(cls, regressor: Any) -> RiverModel:
        if not (hasattr(regressor, "learn_one") and hasattr(regressor, "predict_one")):
            kind = type(regressor).__name__
            raise UsageError(f"the model is a {kind}; expected one with learn_one and predict_one")
        model = cls(name_of(type(regressor), getattr(regressor, "_get_params", dict)()))
        model._hold(regressor)
        return model

    def _hold(self, regressor: Any) -> None:
        last = self.regressor = regressor
        while isinstance(getattr(last, "steps", None), Mapping):
            *_, last = last.steps.values()
        parameters = inspect.signature(last.learn_one).parameters
        self.takes_weight, self._takes_time = "w" in parameters, "t" in parameters

    @property
    def intercept(self) -> float | None:
        """None unless the regressor is a bare linear model."""
        if self.regressor is None:
            return self._saved["intercept"]  # type: ignore[no-any-return]
        value = getattr(self.regressor, "intercept", None)
        return float(value) if isinstance(value, Real) else None

    @property
    def weights(self) -> dict[Any, float]:
        if self.regressor is None:
            return self._saved["weights"]  # type: ignore[no-any-return]
        weights = getattr(self.regressor, "weights", None)
        return dict(weights) if isinstance(weights, Mapping) else {}

    @property
    def feature_names(self) -> list[Any]:
        return list(self.weights)

    def predict_one(self, x: Any, **extra: Any) -> Any:
        predicted = self.regressor.predict_one(x, **extra)
        # Some regressors have no answer before their first row.
        return 0.0 if predicted is None else predicted

    def learn_one(self, x: Any, y: Any, t: Any = None, **extra: Any) -> None:
        self.regressor.learn_one(x, y, **extra, **({"t": t} if self._takes_time else {}))
        self.n += 1

    def predict_many(self, X: Table) -> Floats:
        try:
            return np.array([self.predict_one(x) for x in self._rows(X)], dtype=float)
        except Exception as error:
            raise ValueError(self._describe(error)) from error

    def learn_many(self, X: Table, y: Floats, w: Floats | None, t: Floats | None) -> None:
        self._run(X, y, w, t, predicts=False)

    def predict_learn_many(self, X: Table, y: Floats, w: Floats | None, t: Floats | None) -> Floats:
        return self._run(X, y, w, t, predicts=True)

    def _run(
        self, X: Table, y: Floats, w: Floats | None, t: Floats | None, predicts: bool
    ) -> Floats:
        predicted, self.rejected = np.full(len(y), np.nan), {}
        given = {
            name: column.tolist() for name, column in (("w", w), ("t", t)) if column is not None
        }
        for row, (x, target) in enumerate(zip(self._rows(X), y.tolist(), strict=True)):
            try:
                if predicts:
                    predicted[row] = self.predict_one(x)
                self.learn_one(x, target, **{name: column[row] for name, column in given.items()})
            except Exception as error:
                self.rejected[row] = self._describe(error)
        return predicted

    def _rows(self, X: Table) -> list[dict[Any, Any]]:
        rows = X.dicts()
        if self.one_hot is None and rows:
            self.one_hot = list(X.text) if X.text and not self._takes_text(rows[0]) else []
        for name in self.one_hot or ():
            for row in rows:
                row[f"{name}={row.pop(name)}"] = 1.0
        return rows

    def _takes_text(self, row: dict[Any, Any]) -> bool:
        """River has no tag for this. Trees and pipelines with an encoder do; most others fail."""
        trial = self.regressor.clone()
        try:
            for y in 0.0, 1.0, 2.0:
                trial.learn_one(row.copy(), y)
                trial.predict_one(row.copy())
        except (TypeError, ValueError):
            return False
        return True

    def _describe(self, error: Exception) -> str:
        return f"{type(self.regressor).__name__} raised {type(error).__name__}: {error}"

    def unpickle_into(self, regressor: Any) -> None:
        """Make `regressor` the saved one. A pickle can run any code, so the user must allow it."""
        saved = pickle.loads(self._saved["pickle"])
        vars(regressor).clear()
        vars(regressor).update(vars(saved))
        self._hold(regressor)

    def merge(self, other: Any) -> RiverModel:
        raise ValueError("one of river's models depends on the order of all the rows")

    def __deepcopy__(self, memo: dict[int, Any]) -> RiverModel:
        """A copy made from the saved state would lack the regressor."""
        twin = RiverModel()
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def _get_state(self) -> dict[str, Any]:
        pickled = self._saved["pickle"] if self.regressor is None else pickle.dumps(self.regressor)
        fit = {"intercept": self.intercept, "weights": self.weights}
        return {"pickle": pickled, "n": self.n, "one_hot": self.one_hot, **fit}

    def _set_state(self, state: dict[str, Any]) -> None:
        self._saved, self.n, self.one_hot = state, state["n"], state["one_hot"]

    def __repr__(self) -> str:
        return self.name
