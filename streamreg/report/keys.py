"""Each key's errors on some files."""

from __future__ import annotations

import numpy as np

from streamreg.table import Floats, Labels


class KeyErrors:
    """Weighted sums for each key and target, and each key's latest row."""

    def __init__(self, targets: int) -> None:
        self.slots: dict[str, int] = {}
        # The rows, their weight, and the sums of the errors and of their squares.
        self._sums = np.zeros((4, 0, targets))
        self._latest = np.zeros((0, 2, targets))
        self._steps = np.zeros((2, targets))

    def add(self, keys: Labels, y: Floats, predicted: Floats, w: Floats | None) -> Floats:
        """Returns the targets and predictions of each row's key's row before, as `Sample` has."""
        used, codes = np.unique(keys.codes, return_inverse=True)
        known = self.slots
        slots = np.array([known.setdefault(keys.labels[c], len(known)) for c in used.tolist()])
        slots = slots[codes]
        if (short := len(known) - len(self._latest)) > 0:
            more = max(short, len(self._latest))
            self._sums = np.pad(self._sums, [(0, 0), (0, more), (0, 0)])
            self._latest = np.pad(self._latest, [(0, more), (0, 0), (0, 0)], constant_values=np.nan)

        pairs, order = np.stack([y, predicted], axis=1), np.argsort(slots, kind="stable")
        follows = slots[order[1:]] == slots[order[:-1]]
        previous, last = self._latest[slots], order[np.append(~follows, True)]
        previous[order[1:][follows]] = pairs[order[:-1][follows]]
        self._latest[slots[last]] = pairs[last]

        errors, steps = y - predicted, y - previous[:, 0]
        weights = np.broadcast_to(1.0 if w is None else w[:, None], y.shape)
        parts = np.ones(y.shape), weights, weights * errors, weights * errors**2
        for sums, part in zip(self._sums, parts, strict=True):
            for target in range(y.shape[1]):
                np.add.at(sums[:, target], slots, part[:, target])
        self._steps += np.nansum([weights * steps**2, weights * np.isfinite(steps)], axis=1)
        return np.asarray(previous)

    def worst(self, target: int, count: int) -> list[tuple[str, int, float, float]]:
        """The keys with the largest RMSE, each with its rows, that RMSE and its mean error."""
        rows, weight, errors, squares = self._sums[:, : len(self.slots), target]
        slots, keys = np.flatnonzero(weight > 0), list(self.slots)
        slots = slots[np.argsort(-squares[slots] / weight[slots], kind="stable")[:count]]
        return [
            (keys[k], int(rows[k]), np.sqrt(squares[k] / weight[k]), errors[k] / weight[k])
            for k in slots
        ]

    def last_rmse(self, target: int) -> float | None:
        """That of repeating the last target of each row's key."""
        squares, weight = self._steps[:, target]
        return float(np.sqrt(squares / weight)) if weight else None
