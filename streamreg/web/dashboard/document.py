"""All that the page draws, for one query. It holds facts, and the page puts them into words."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

from streamreg.engine.config.values import spelled
from streamreg.engine.feeds.idle import IdleFeed
from streamreg.engine.journal.journal import MOST_REASONS, as_text
from streamreg.engine.loop import Engine
from streamreg.metrics.snapshot import Scores
from streamreg.models.protocol import is_adaptive, is_forecaster, takes_keys
from streamreg.training.predictions import key_of
from streamreg.training.trainer import Scored
from streamreg.web.dashboard import keys
from streamreg.web.dashboard.coefficients import page_of_coefficients
from streamreg.web.dashboard.history import RecentPoints
from streamreg.web.dashboard.outlook import Outlook
from streamreg.web.dashboard.probe import Probe
from streamreg.web.dashboard.query import PageQuery
from streamreg.web.dashboard.recent import RecentRows
from streamreg.web.monitor import Monitor, View


class Ending(NamedTuple):
    time: float
    read_all: bool
    """Whether the input ended. If not, the run was stopped."""
    failure: str | None


class DocumentBuilder:
    """Writes the documents about one engine. Make it before that runs."""

    def __init__(self, monitor: Monitor) -> None:
        self.monitor, engine = monitor, monitor.engine
        self._recent, self._outlook = RecentRows(engine.feed.traits), Outlook()
        self._probe = Probe(engine.trainer, engine.clock)
        self._began = time.time()
        engine.on_scored.append(self._remember)

    def document(self, query: PageQuery, ending: Ending | None) -> dict[str, Any]:
        view, engine = self.monitor.watch(), self.monitor.engine
        now, window = view.snapshot, engine.settings.metric_window
        query = query._replace(target=min(query.target, len(view.targets) - 1))
        # After the end no other range can be asked for, so the page gets them all.
        history = RecentPoints(
            engine.journal.timeline, query.target, None if ending else query.span
        )
        if ending:
            self._probe.forget()
        return {
            "name": engine.settings.name,
            "role": engine.feed.role,
            "now": time.time(),
            "began": self._began,
            "written": written_at(engine),
            "ending": ending and ending._asdict(),
            "problem": self.monitor.problem(),
            "learned": _since_last_row(view),
            "targets": view.targets,
            "target": query.target,
            "target_term": engine.feed.fields.target_term,
            "adaptive": is_adaptive(engine.trainer.model),
            "spark": bool(engine.settings.spark),
            "window": f"{window:,} rows" if isinstance(window, int) else spelled(window),
            "rows": now.rows,
            "rate": engine.snapshot.rows_per_s if ending else history.rate,
            "last_minute": history.last_minute,
            "rejected": now.rejected,
            "unlabelled": now.unlabelled,
            "labels": now.labels,
            "lag": now.lag,
            "progress": now.progress,
            "rolling": _of_target(now.rolling, query.target),
            "total": _of_target(now.total, query.target),
            "coverage": now.coverage,
            "drifts": now.drift.number if now.drift else 0,
            "horizons": now.horizons,
            "events": engine.journal.events,
            "rejects": _rejects(view, engine),
            "ignored": _largest(now.ignored),
            "overflow": _largest(now.overflow),
            "recent": self._recent.latest(query.target),
            "history": history.series(),
            "coefficients": page_of_coefficients(view, engine.trainer.model, history, query),
            **self._from_model(view, query),
        }

    def _remember(self, scored: Scored) -> None:
        if (model := self.monitor.engine.trainer.model) is not None and len(scored.predicted):
            column = key_of(model, scored.batch, slice(None)).get("key")
            self._recent.remember(scored, column)
            self._outlook.remember(scored, column)

    def _from_model(self, view: View, query: PageQuery) -> dict[str, Any]:
        engine, ask = self.monitor.engine, self._probe.ask
        found: dict[str, Any] = dict.fromkeys(("forecast", "keys", "key"))
        if is_forecaster(engine.trainer.model):
            found["forecast"] = ask(self._outlook.describe, query.key)
        if takes_keys(engine.trainer.model) and (counts := view.snapshot.keys):
            found["keys"] = {
                "column": engine.feed.fields.tags[0],
                "counts": counts,
                "listing": ask(keys.listing, self._recent, query.find_key),
            }
            if query.key is not None:
                found["key"] = {
                    "name": query.key,
                    "score": ask(keys.score_of, self._recent, query.key),
                    "fit": ask(keys.fit_of, view.targets, query.key, query.target, query.find),
                    "recent": self._recent.latest(query.target, query.key),
                }
        return found


def written_at(engine: Engine) -> float | None:
    """The time of the checkpoint that an idle engine shows."""
    return engine.feed.written if isinstance(engine.feed, IdleFeed) else None


def _since_last_row(view: View) -> dict[str, Any]:
    """When a row was last learned, and what became of the records since."""
    now, then = view.snapshot, view.learned
    return {
        "time": then.time,
        "rejected": max(0, now.rejected - then.rejected),
        "unlabelled": max(0, now.unlabelled - then.unlabelled),
        "ignored": max(0, sum(now.ignored.values()) - then.ignored),
    }


def _rejects(view: View, engine: Engine) -> list[dict[str, Any]]:
    examples = engine.journal.examples
    return [
        {"reason": as_text(reason), "count": count, "examples": examples.get(reason, ())}
        for reason, count in _largest(view.snapshot.rejected_by_reason)
    ]


def _largest(counts: dict[str, int]) -> list[tuple[str, int]]:
    counted = (pair for pair in counts.items() if pair[1])
    return sorted(counted, key=lambda pair: -pair[1])[:MOST_REASONS]


def _of_target(scores: Scores, target: int) -> Scores:
    return scores.per_target[target] if scores.per_target else scores
