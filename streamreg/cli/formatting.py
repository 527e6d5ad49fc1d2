"""A snapshot in words and cells, for a log, a pipe and the live view alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import msgspec

from streamreg.engine.output.snapshot import RunSnapshot
from streamreg.formula import reading_order
from streamreg.logs import plain
from streamreg.metrics.snapshot import Keys
from streamreg.models.forecast.scores import HorizonScore
from streamreg.models.health import Coverage, Drift
from streamreg.models.summary import aligned

Cells = list[list[str]]

_NO_SCORES = "No scores: every row was predicted during the warm-up. --warmup 0 scores those too."
_JOIN_FATES = {
    "expired": "rows whose label timed out",
    "evicted": "rows dropped at --max-pending",
    "repeated": "rows with a repeated id",
    "early": "labels waiting for their row",
    "duplicate": "duplicate labels",
    "late": "labels that came too late",
    "unmatched": "labels that found no row",
}


def number(value: float | None, digits: int = 4) -> str:
    return "-" if value is None else f"{value:.{digits}g}"


def counts(snapshot: RunSnapshot) -> str:
    parts = [f"{snapshot.rows:,} rows learned"]
    others = {
        "rejected": snapshot.rejected,
        "unlabelled": snapshot.unlabelled,
        "ignored": sum(snapshot.ignored.values()),
    }
    if snapshot.labels:
        others["pending"] = snapshot.labels.pending
    parts += [f"{count:,} {fate}" for fate, count in others.items() if count]
    parts.append(f"{snapshot.rows_per_s:,.0f} rows/s")
    if snapshot.lag is not None:
        parts.append(f"lag {snapshot.lag:,}")
    return ", ".join(parts)


def progress(snapshot: RunSnapshot) -> str:
    done = "" if snapshot.progress is None else f"{snapshot.progress:.0%}: "
    rolling = snapshot.rolling
    return f"{done}{counts(snapshot)}; rolling RMSE {number(rolling.rmse)}, R² {number(rolling.r2)}"


def score_cells(snapshot: RunSnapshot) -> Cells:
    cells = [["test-then-train", "rows", "RMSE", "MAE", "R²", "RMSE of mean", "RMSE of last"]]
    for name, scores in ("rolling", snapshot.rolling), ("total", snapshot.total):
        values = scores.rmse, scores.mae, scores.r2, scores.mean_rmse, scores.last_rmse
        cells.append([name, f"{scores.n:,}", *map(number, values)])
    return cells


def health(
    coverage: Coverage | None = None,
    drift: Drift | None = None,
    horizons: Sequence[HorizonScore] | None = None,
) -> list[str]:
    """A line for each that an adaptive model has, or a table of some of a forecaster's horizons."""
    lines = []
    if horizons:
        cells = [["steps ahead", "RMSE", "seasonal naive", "95% covers"]]
        for k in sorted({max(len(horizons) * quarter // 4 - 1, 0) for quarter in range(5)}):
            score = horizons[k]
            errors = number(score.rmse), number(score.naive_rmse)
            cells.append([f"{score.horizon:,}", *errors, f"{score.coverage:.1%}"])
        lines.append(aligned(cells))
    if coverage:
        lines.append(
            f"{coverage.level:.0%} intervals covered {coverage.rolling:.1%} of recent rows "
            f"and {coverage.total:.1%} of all"
        )
    if drift:
        moves = [f"{plain(m.feature)} {m.before:.3g} to {m.after:.3g}" for m in drift.moved[:3]]
        found = ", ".join([f"level {drift.shift:+.3g}", *moves])
        lines.append(f"drift event {drift.number} at row {drift.row:,}: {found}")
    return lines


def weight_cells(
    intercept: Any, weights: dict[Any, Any], targets: Sequence[str], baselines: Sequence[Any] = ()
) -> Cells:
    """A row for each coefficient, and a column for each target."""
    if not isinstance(intercept, dict):
        name = targets[0] if targets else "weight"
        intercept, weights = {name: intercept}, {name: weights}
    cells = [["feature", *map(plain, intercept)]]
    cells.append(["(intercept)", *(number(value, 6) for value in intercept.values())])
    for feature in reading_order(next(iter(weights.values()), ())):
        values = [number(fit[feature], 6) for fit in weights.values()]
        cells.append([plain(feature) + " (baseline)" * (feature in baselines), *values])
    return cells


def fit_cells(snapshot: RunSnapshot, targets: Sequence[str]) -> Cells:
    cells = weight_cells(
        snapshot.intercept, snapshot.weights, targets, snapshot.baseline_categories
    )
    if snapshot.keys and not snapshot.keys.absorbed:
        cells[0][0] = "pooled feature"
    return cells


def fate_cells(snapshot: RunSnapshot) -> Cells:
    fates = {f"rejected: {why}": n for why, n in snapshot.rejected_by_reason.items()}
    fates |= {f"ignored: {why}": n for why, n in snapshot.ignored.items()}
    fates |= {f"learned as {column}=<other>": n for column, n in snapshot.overflow.items() if n}
    if snapshot.keys and snapshot.keys.overflow:
        absorbed = snapshot.keys.absorbed
        fate = "not learned: too many keys" if absorbed else "learned by the pooled model only"
        fates[fate] = snapshot.keys.overflow
    if snapshot.labels:
        joined = msgspec.structs.asdict(snapshot.labels)
        fates |= {fate: joined[name] for name, fate in _JOIN_FATES.items() if joined[name]}
    rows = [[plain(fate), f"{n:,}"] for fate, n in sorted(fates.items(), key=lambda f: -f[1])]
    return [["records", "count"], *rows] if rows else []


def key_cells(keys: Keys | None) -> Cells:
    if keys and keys.absorbed:
        return [["keys absorbed", f"{keys.count:,}"]]
    if keys is None or not keys.worst:
        return []
    rows = [[plain(k.key), number(k.rmse), f"{k.rows:,}"] for k in keys.worst]
    return [[f"worst of {keys.count:,} keys", "recent RMSE", "rows"], *rows]


def report(snapshot: RunSnapshot, targets: Sequence[str]) -> str:
    tables = [fate_cells(snapshot)]
    if snapshot.total.n:
        tables.append(score_cells(snapshot))
    elif snapshot.rows:
        tables.append([[_NO_SCORES]])
    tables += [[[line]] for line in health(snapshot.coverage, snapshot.drift, snapshot.horizons)]
    tables.append(key_cells(snapshot.keys))
    if snapshot.rows and snapshot.horizons is None:
        tables.append(fit_cells(snapshot, targets))
    return "\n\n".join([counts(snapshot), *(aligned(cells) for cells in tables if cells)])
