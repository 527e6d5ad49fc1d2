"""Every key's fit as the columns of one table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamreg.table import Floats


@dataclass
class KeyTable:
    """`coef` and `stderr` are (targets, keys, the intercept and `features`)."""

    keys: list[Any]
    features: list[Any]
    targets: list[Any] | None
    coef: Floats
    stderr: Floats | None
    rows: Floats
    rmse: Floats | None

    def columns(self) -> dict[str, Any]:
        """With several targets, a key has a row for each."""
        count, repeats = len(self.keys), len(self.coef)

        def by_key(values: Floats) -> Floats:
            return values.transpose(2, 1, 0).reshape(values.shape[2], count * repeats)

        names = ["intercept", *map(str, self.features)]
        named = [("key", [key for key in self.keys for _ in range(repeats)])]
        if self.targets is not None:
            named.append(("target", list(map(str, self.targets)) * count))
        first_feature = len(named) + 1
        named += zip(names, by_key(self.coef), strict=True)
        if self.stderr is not None:
            named += zip([f"stderr_{name}" for name in names], by_key(self.stderr), strict=True)
        counts: Any = np.repeat(self.rows, repeats).astype(np.int64)
        named.append(("rows", counts))
        if self.rmse is not None:
            errors: Any = np.repeat(self.rmse, repeats)
            named.append(("rmse", errors))
        columns: dict[str, Any] = {}
        features = set(names[1:])
        for place, (name, column) in enumerate(named):
            # A feature keeps its name, and the column that would have had it gives way.
            is_feature = 0 <= place - first_feature < len(self.features)
            while name in columns or (name in features and not is_feature):
                name += "_"
            columns[name] = column
        return columns

    def to_frame(self, backend: str) -> Any:
        import narwhals as nw

        columns = self.columns()
        name = next(iter(columns))
        kinds = set(map(type, self.keys))
        if backend != "pandas" and not _make_one_column(kinds, self.keys):
            columns[name] = list(map(str, columns[name]))
        return nw.from_dict(columns, backend=backend).to_native()  # type: ignore[arg-type]


def _make_one_column(kinds: set[type], keys: list[Any]) -> bool:
    """Whether a column with a single type can hold these keys as they are."""
    if kinds == {int}:
        return min(keys) >= -(2**63) and max(keys) < 2**63  # type: ignore[no-any-return]
    return len(kinds) <= 1 and kinds.isdisjoint({tuple, np.datetime64})
