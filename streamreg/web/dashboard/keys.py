"""The keys of a model: the worst, those that a search finds, and one key's own fit."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from streamreg.models.protocol import Model, absorbs, estimator_of, is_forecaster
from streamreg.table import Floats
from streamreg.web.dashboard.coefficients import TABLE_ROWS, grouped
from streamreg.web.dashboard.query import matching
from streamreg.web.dashboard.recent import RecentRows
from streamreg.web.fits import INTERCEPT, MAX_BANDED, add_bands, coefficients_of

LISTED = 10


class _Scores(NamedTuple):
    keys: list[str]
    rmse: Floats
    """NaN for a key that has not been scored."""
    rows: Floats
    """0 for a key that has expired, or has found no room."""

    def of(self, place: int) -> dict[str, Any]:
        rmse, rows = float(self.rmse[place]), int(self.rows[place])
        return {"key": self.keys[place], "rmse": rmse, "rows": rows}


def listing(model: Model, recent: RecentRows, search: str) -> dict[str, Any]:
    """The worst of the keys that the search finds. One that is spelled just so comes first."""
    scores, search = _scores(model, recent), search.strip()
    found, badness = np.flatnonzero(scores.rows), np.nan_to_num(scores.rmse, nan=-1.0)
    if search:
        found = np.array(matching(scores.keys, search), dtype=np.intp)
        found = found[scores.rows[found] > 0]
        badness[[place for place in found.tolist() if scores.keys[place] == search]] = np.inf
    worst = found
    if len(found) > LISTED:
        worst = found[np.argpartition(-badness[found], LISTED)[:LISTED]]
    worst = worst[np.lexsort((worst, -badness[worst]))]
    scored = scores.rmse[~np.isnan(scores.rmse)]
    return {
        "found": len(found),
        "median": float(np.median(scored)) if len(scored) else None,
        "shown": list(map(scores.of, worst.tolist())),
    }


def score_of(model: Model, recent: RecentRows, key: str) -> dict[str, Any]:
    """With the key's rank, the worst being 1. A key that the model lacks has no rows."""
    scores = _scores(model, recent)
    try:
        place = scores.keys.index(key)
    except ValueError:
        return {"rows": 0}
    rank = int(np.count_nonzero(scores.rmse > scores.rmse[place])) + 1
    return scores.of(place) | {"rank": rank}


def fit_of(
    model: Model, targets: tuple[str, ...], key: str, target: int, search: str
) -> dict[str, Any] | None:
    """The key's coefficients that the search finds, each beside the pooled one."""
    estimator = estimator_of(model)
    if absorbs(model):
        return _effect_of(estimator, key)
    if key not in estimator.models:
        return None
    own = estimator.models[key]
    names, fit = coefficients_of(own, targets)
    errors = add_bands(fit, own, targets, MAX_BANDED)
    pooled_names, pooled_fit = coefficients_of(estimator, targets)
    pooled = dict(zip(pooled_names, pooled_fit[target, :, 0].tolist(), strict=True))
    found = [place for _, places in grouped(names, matching(names, search)) for place in places]
    baselines = set(map(str, getattr(own, "baselines", ())))
    shown = [
        {
            "name": names[place],
            "now": fit[target, place].tolist(),
            "pooled": None if is_forecaster(model) else pooled.get(names[place]),
            "baseline": names[place] in baselines,
            "aliased": bool(errors and names[place] in errors[target].aliased),
        }
        for place in found[:TABLE_ROWS]
    ]
    return {"found": len(found), "errors": errors[target].kind if errors else None, "shown": shown}


def _effect_of(model: Any, key: str) -> dict[str, Any] | None:
    if (slot := model._slot_of(key)) < 0:
        return None
    fit = model._fits()[0]
    if not len(places := np.flatnonzero(fit.slots == slot)):
        return None
    effect = float(fit.effects[places[0]])
    margin = float(stdtrit(fit.df_resid, 0.975) * fit.effect_errors()[places[0]])
    now = [effect, effect - margin, effect + margin]
    shown = [{"name": INTERCEPT, "now": now, "pooled": model.intercept}]
    return {"found": 1, "errors": "classical", "shown": shown}


def _scores(model: Model, recent: RecentRows) -> _Scores:
    estimator = estimator_of(model)
    if absorbs(model):
        # Fixed effects keep no error for each key, so the latest rows have to tell.
        index = estimator._keys.index
        rows = estimator._keys.read(slice(None), estimator._fits()[0].problem.state.tick)["rows"]
        rmse = np.full(len(rows), np.nan)
        for key, error in recent.rmse_by_key().items():
            if (slot := index.slot_of(key)) >= 0:
                rmse[slot] = error
        return _Scores(index.keys, rmse, rows)
    if is_forecaster(model):
        series = estimator._series
        errors = {score.key: score.rmse for score in estimator.worst(len(series))}
        rmse = np.array([errors.get(key, np.nan) for key in series])
        return _Scores(list(series), rmse, np.array([one.rows for one in series.values()]))
    router = estimator._router
    rmse, rows = router.errors()
    return _Scores(router.index.keys, rmse, np.where(router.live(), rows, 0))
