"""Series of calls on any metric, against its formula over the rows that it should remember."""

import pickle
from datetime import timedelta

import numpy as np

from fuzz import rows
from fuzz.choices import Choices
from streamreg import metrics

SEEDS = [np.random.default_rng(seed).bytes(100) for seed in range(20)]
TERMS = {
    "MSE": lambda y, p: (y - p) ** 2,
    "RMSE": lambda y, p: (y - p) ** 2,
    "RSS": lambda y, p: (y - p) ** 2,
    "R2": lambda y, p: (y - p) ** 2,
    "MAE": lambda y, p: abs(y - p),
    "RMSLE": lambda y, p: (np.log1p(y) - np.log1p(np.maximum(p, 0))) ** 2,
    "MSPE": lambda y, p: ((y - p) / y) ** 2,
    "MAPE": lambda y, p: abs((y - p) / y),
    "SMAPE": lambda y, p: np.where(y == p, 0, 2 * abs(y - p) / (abs(y) + abs(p))),
}


def ages(span, t: np.ndarray) -> np.ndarray:
    """Each row's age, in spans."""
    if isinstance(span, timedelta):
        return (t.max() - t) / span.total_seconds()
    return np.arange(len(t))[::-1] / np.longdouble(span or np.inf)


def has_formula(metric, t: np.ndarray) -> bool:
    """Not while a leap awaits further rows, nor once one has changed the order of counted rows."""
    clock, spans = metric._tally.clock, (metric.window, metric.half_life)
    seconds = [span.total_seconds() for span in spans if isinstance(span, timedelta)]
    if not seconds:
        return True
    if len(seconds) + spans.count(None) < 2:
        leaps = np.append(t[1:] - np.maximum.accumulate(t)[:-1], t[0] - t[:2])
        if leaps.max() > seconds[0]:
            return False
    return clock.now == t.max() and not clock.waiting


def formula(metric, seen: np.ndarray) -> float:
    name, (y, p, w, t) = type(metric).__name__, seen.astype(np.longdouble)
    terms = TERMS[name](y, p)
    kept = (ages(metric.window, t) < 1) & (w > 0) & np.isfinite(terms)
    assert metric.n == kept.sum()
    y, terms, w = y[kept], terms[kept], (w * 0.5 ** ages(metric.half_life, t))[kept]
    if len(y) < 1 + (name == "R2"):
        return np.nan
    if name == "R2":
        gaps = y - y[w.argmax()]
        spread = w @ (gaps - w @ gaps / w.sum()) ** 2
        return 1 - w @ terms / spread if spread else float(w @ terms == 0)
    mean = w @ terms / (1 if name == "RSS" else w.sum())
    return np.sqrt(mean) if name.startswith("RM") else mean


def check(data: bytes) -> None:
    choose = Choices(data)
    spans = {"window": choose.pick(*rows.SPANS), "half_life": choose.pick(*rows.SPANS)}
    metric, wild = getattr(metrics, choose.pick(*TERMS))(**spans), choose.rarely()
    seen = np.empty((4, 0))
    while choose and seen.size < 2000:
        count = choose.pick(1, 1, 0, 3, 50)
        y, p = (rows.numbers(choose, (count,), wild) for _ in range(2))
        w, t = rows.weights(choose, count, wild), rows.times(choose, count, seen[3].max(initial=0))
        sound = (abs(y) <= 1e100).all() and (abs(p) <= 1e100).all() and (w >= 0).all()
        try:
            if count == 1 and choose.below(2):
                metric.update(y[0], p[0], w[0], t[0])
            else:
                metric.update_many(*(rows.disguised(choose, part) for part in (y, p, w, t)))
        except ValueError:
            assert not sound
        else:
            assert sound
            seen = np.hstack([seen, [y, p, w, t]])
        if choose.rarely():
            metric = pickle.loads(pickle.dumps(metric))
        if seen.size and choose.below(2) and has_formula(metric, seen[3]):
            with np.errstate(all="ignore"):
                value, expected = metric.get(), formula(metric, seen)
            # Extreme terms vanish or overflow in a double, but not in the formula's wider type.
            if not wild:
                np.testing.assert_allclose(value, float(expected), rtol=1e-8, atol=1e-9)
