"""GET /metrics: a view in Prometheus's text format, with a bounded number of series."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from itertools import islice

from msgspec.structs import asdict
from prometheus_client import ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamreg.engine.output.snapshot import RunSnapshot
from streamreg.web.monitor import Monitor, View

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

MAX_COLUMNS = 50
"""Those whose rejects and overflow have series of their own."""
MAX_COEFFICIENTS = 100
MAX_TARGETS = 20
MAX_PARTS = 200
OTHER = "<other>"

_PROCESS = ProcessCollector(registry=None)


class Exporter:
    """Counters start from 0 in each process, and exist before their first event.

    Otherwise `rate` would take a resumed count for a burst, and miss a reason's first rejects.
    """

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._before = {name: n for name, _, _, n in _lifetime_counts(monitor.view.snapshot)}
        self._highest: dict[tuple[str, str], int] = {}

    def collect(self) -> Iterator[Metric]:
        view = self._monitor.view
        engine = self._monitor.engine
        info = _gauge("info", "The model's name, and this process's role.", None, "name", "role")
        info.add_metric([view.snapshot.name, engine.feed.role], 1)
        yield info
        age = None if engine.saved_at is None else max(0.0, time.time() - engine.saved_at)
        yield _gauge("checkpoint_age_seconds", "Since the checkpoint was last up to date.", age)
        yield _gauge("healthy", "1 if /healthz succeeds.", not self._monitor.problem())
        yield from self._counters(view.snapshot)
        for families in _flow, _scores, _fit, _adaptation:
            yield from families(view)
        yield from _PROCESS.collect()

    def _counters(self, now: RunSnapshot) -> Iterator[Metric]:
        engine = self._monitor.engine
        rejected, ignored = engine.feed.reasons(MAX_COLUMNS)
        columns = (engine.feed.fields.features or ())[:MAX_COLUMNS]
        texts = [name for name in columns if name in engine.feed.fields.categorical]
        listed = {"rejected": rejected, "ignored": ignored, "overflow": texts}
        for name, labels, about, counts in _lifetime_counts(now):
            family = CounterMetricFamily(f"streamreg_{name}", about, labels=labels)
            since = dict.fromkeys([*listed[name], OTHER] if name in listed else counts, 0)
            for text, count in counts.items():
                since[text if text in since else OTHER] += count - self._before[name].get(text, 0)
            for text, count in since.items():
                # A record that is counted anew under another name must not look like a restart.
                count = self._highest[name, text] = max(count, self._highest.get((name, text), 0))
                family.add_metric([text] if labels else [], count)
            yield family


def _lifetime_counts(now: RunSnapshot) -> Iterator[tuple[str, list[str], str, Mapping[str, int]]]:
    """The name, the label and the help of each counter, and its counts by that label."""
    joined = asdict(now.labels) if now.labels else {}
    fates = {fate: n for fate, n in joined.items() if fate not in ("pending", "early")}
    yield "rows", [], "Rows learned.", {"": now.rows}
    yield "unlabelled", [], "Records with no target.", {"": now.unlabelled}
    yield "rejected", ["reason"], "Records that gave no row.", now.rejected_by_reason
    yield "ignored", ["reason"], "Sound records that are not rows.", now.ignored
    yield "overflow", ["column"], "Rows learned as column=<other>.", now.overflow
    past_limit = now.keys.overflow if now.keys else 0
    yield "key_overflow", [], "Rows of keys past the limit.", {"": past_limit}
    yield "join", ["outcome"], "What became of rows and their labels.", fates
    yield "drift_events", [], "Drift events found.", {"": now.drift.number if now.drift else 0}


def _flow(view: View) -> Iterator[Metric]:
    now = view.snapshot
    yield _gauge(
        "updated_timestamp_seconds", "When these figures were taken.", now.time.timestamp()
    )
    yield _gauge("lifetime_rows", "Rows learned, across restarts.", now.rows)
    yield _gauge("lifetime_unlabelled", "Records with no target, across restarts.", now.unlabelled)
    yield _gauge("lifetime_rejected", "Records that gave no row, across restarts.", now.rejected)
    if now.keys:
        yield _gauge("keys", "Keys that have a model.", now.keys.count)
    if now.labels:
        yield _gauge("pending_rows", "Rows that wait for their label.", now.labels.pending)
        yield _gauge("early_labels", "Labels that wait for their row.", now.labels.early)
    yield _gauge("lag_records", "Offsets waiting in the topics.", now.lag)
    yield _gauge("progress_ratio", "The share of a finite source that is done.", now.progress)
    yield _by_part("partition_lag_records", "Offsets waiting in a partition.", now.lags)
    yield _by_part("position", "The next offset of a partition, or line of a file.", now.position)


def _by_part(name: str, about: str, values: Mapping[str, int]) -> Metric:
    family = _gauge(name, about, None, "part")
    for part, value in islice(values.items(), MAX_PARTS):
        family.add_metric([part.encode(errors="replace").decode()], value)
    return family


def _scores(view: View) -> Iterator[Metric]:
    labels = ("target", "span")
    rows = _gauge("scored_rows", "The rows behind the scores.", None, *labels)
    rmse = _gauge("rmse", "Test-then-train root mean squared error.", None, *labels)
    mae = _gauge("mae", "Test-then-train mean absolute error.", None, *labels)
    r2 = _gauge("r2", "Test-then-train R squared.", None, *labels)
    naive = _gauge("baseline_rmse", "RMSE of a naive prediction.", None, *labels, "baseline")
    for span, scores in ("rolling", view.snapshot.rolling), ("total", view.snapshot.total):
        for target, s in zip(
            view.targets[:MAX_TARGETS], scores.per_target or [scores], strict=False
        ):
            for family, value in (rows, s.n), (rmse, s.rmse), (mae, s.mae), (r2, s.r2):
                if value is not None:
                    family.add_metric([target, span], value)
            for baseline, value in ("mean", s.mean_rmse), ("last", s.last_rmse):
                if value is not None:
                    naive.add_metric([target, span, baseline], value)
    yield from (rows, rmse, mae, r2, naive)


def _fit(view: View) -> Iterator[Metric]:
    yield _gauge("features", "The features that the model has.", len(view.names) - 1)
    intercept = _gauge("intercept", "The intercept of the fit.", None, "target")
    weight = _gauge("weight", "A coefficient of the fit.", None, "target", "feature")
    # The first ones, not the largest: those would change, and every name would become a series.
    shown = 1 + MAX_COEFFICIENTS // min(len(view.targets), MAX_TARGETS)
    targets = view.targets[:MAX_TARGETS] if view.snapshot.rows else ()
    for target, values in zip(targets, view.fit[:, :shown, 0].tolist(), strict=False):
        intercept.add_metric([target], values[0])
        for name, value in zip(view.names[1:shown], values[1:], strict=True):
            weight.add_metric([target, name], value)
    yield from (intercept, weight)


def _adaptation(view: View) -> Iterator[Metric]:
    coverage, drift = view.snapshot.coverage, view.snapshot.drift
    if coverage:
        about = "The share of targets that fell inside their prediction interval."
        covered = _gauge("coverage_ratio", about, None, "level", "span")
        covered.add_metric([f"{coverage.level:g}", "rolling"], coverage.rolling)
        covered.add_metric([f"{coverage.level:g}", "total"], coverage.total)
        yield covered
    if drift:
        yield _gauge("drift_row", "The rows learned at the latest drift event.", drift.row)
        yield _gauge("drift_shift", "How far it moved an average row's prediction.", drift.shift)


def _gauge(name: str, about: str, value: float | None, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"streamreg_{name}", about, value, labels or None)
