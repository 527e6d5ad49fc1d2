"""GET /dashboard.json: all that the page draws, for one target, span and page of coefficients."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from streamreg.engine.config.values import spelled
from streamreg.metrics.snapshot import Scores
from streamreg.web.answers import HttpError
from streamreg.web.monitor import SPANS, Monitor, Point, View

PAGE = 10
_MOST_FATES = 50
_UNKNOWN = (math.nan,) * 3


def document(monitor: Monitor, query: Mapping[str, str]) -> dict[str, Any]:
    view, settings = monitor.watch(), monitor.engine.settings
    now = view.snapshot
    target = min(_whole(query, "target"), len(view.targets) - 1)
    span = next((span for span in SPANS if span >= _whole(query, "span")), SPANS[-1])
    points = [p for p in view.histories[span] if p.time >= now.time.timestamp() - span]
    scores = [_of_target(point.rolling, target) for point in points]
    window = settings.metric_window
    return {
        "problem": monitor.problem(),
        "targets": view.targets,
        "target": target,
        "window": f"{window:,} rows" if isinstance(window, int) else spelled(window),
        "rows": now.rows,
        "rejected": now.rejected,
        "unlabelled": now.unlabelled,
        "lag": now.lag,
        "progress": now.progress,
        "rolling": _of_target(now.rolling, target),
        "total": _of_target(now.total, target),
        "coverage": now.coverage,
        "drift": now.drift,
        "forecast": view.forecast,
        "horizons": now.horizons,
        "fates": _fates(view),
        "actual": view.recent[:, target, 0].tolist(),
        "predicted": view.recent[:, target, 1].tolist(),
        "history": {
            "time": [point.time for point in points],
            "rows": [point.rows for point in points],
            "rejected": [point.rejected for point in points],
            "lag": [point.lag for point in points],
            "scores": scores,
        },
        "coefficients": _coefficients(view, points, target, query),
    }


def _coefficients(
    view: View, points: Sequence[Point], target: int, query: Mapping[str, str]
) -> dict[str, Any]:
    names, wanted = view.names if view.snapshot.rows else [], query.get("find", "").casefold()
    found: Sequence[int] = range(len(names))
    if wanted:
        found = [i for i, name in enumerate(names) if wanted in name.casefold()]
    page = min(_whole(query, "page"), max(0, len(found) - 1) // PAGE)
    fits = [point.fit[target] for point in points]
    shown = [
        {
            "name": names[i],
            "now": view.fit[target, i].tolist(),
            "history": [fit[i].tolist() if i < len(fit) else _UNKNOWN for fit in fits],
        }
        for i in found[page * PAGE : (page + 1) * PAGE]
    ]
    return {"found": len(found), "page": page, "first": page * PAGE, "shown": shown}


def _fates(view: View) -> list[tuple[str, int]]:
    now = view.snapshot
    fates = list(now.rejected_by_reason.items())
    fates += [(f"ignored: {reason}", count) for reason, count in now.ignored.items()]
    fates += [(f"learned as {column}=<other>", count) for column, count in now.overflow.items()]
    return sorted(fates, key=lambda fate: -fate[1])[:_MOST_FATES]


def _of_target(scores: Scores, target: int) -> Scores:
    return scores.per_target[target] if scores.per_target else scores


def _whole(query: Mapping[str, str], name: str) -> int:
    try:
        return max(0, int(query.get(name, 0)))
    except ValueError:
        raise HttpError(400, f"{name} is {query[name]!r}; expected a whole number") from None
