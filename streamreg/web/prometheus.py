"""GET /metrics: a view in Prometheus's text format, with a bounded number of series."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice

from msgspec.structs import asdict
from prometheus_client import ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import generate_latest

from streamreg.web.monitor import View

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

MAX_REASONS = 50
MAX_COEFFICIENTS = 100
MAX_TARGETS = 20
MAX_PARTS = 200
OTHER = "<other>"

_PROCESS = ProcessCollector(registry=None)


def exposition(view: View, healthy: bool) -> bytes:
    return generate_latest(_Families(view, healthy))


class _Families:
    def __init__(self, view: View, healthy: bool) -> None:
        self._view = view
        self._healthy = healthy

    def collect(self) -> Iterator[Metric]:
        yield _gauge("healthy", "1 if /healthz succeeds.", self._healthy)
        yield from _flow(self._view)
        yield from _scores(self._view)
        yield from _fit(self._view)
        yield from _adaptation(self._view)
        yield from _PROCESS.collect()


def _flow(view: View) -> Iterator[Metric]:
    now = view.snapshot
    yield _gauge(
        "updated_timestamp_seconds", "When these figures were taken.", now.time.timestamp()
    )
    yield CounterMetricFamily("streamreg_rows", "Rows learned, across restarts.", now.rows)
    yield CounterMetricFamily("streamreg_unlabelled", "Records with no target.", now.unlabelled)
    yield _counts("rejected", "Records that gave no row.", "reason", now.rejected_by_reason)
    yield _counts("ignored", "Sound records that are not rows.", "reason", now.ignored)
    yield _counts("overflow", "Rows learned as column=<other>.", "column", now.overflow)
    if now.keys:
        yield _gauge("keys", "Keys that have a model.", now.keys.count)
        about = "Rows of keys past the limit."
        yield CounterMetricFamily("streamreg_key_overflow", about, now.keys.overflow)
    if now.labels:
        fates = asdict(now.labels)
        yield _gauge("pending_rows", "Rows that wait for their label.", fates.pop("pending"))
        yield _gauge("early_labels", "Labels that wait for their row.", fates.pop("early"))
        yield _counts("join", "What became of rows and their labels.", "outcome", fates)
    yield _gauge("lag_records", "Offsets waiting in the topics.", now.lag)
    yield _gauge("progress_ratio", "The share of a finite source that is done.", now.progress)
    position = _gauge(
        "position", "The next offset of a partition, or line of a file.", None, "part"
    )
    for part, offset in islice(now.position.items(), MAX_PARTS):
        position.add_metric([part.encode(errors="replace").decode()], offset)
    yield position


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
    if coverage or drift:
        events = drift.number if drift else 0
        yield CounterMetricFamily("streamreg_drift_events", "Drift events found.", events)
    if drift:
        yield _gauge("drift_row", "The rows learned at the latest drift event.", drift.row)
        yield _gauge("drift_shift", "How far it moved an average row's prediction.", drift.shift)


def _gauge(name: str, about: str, value: float | None, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"streamreg_{name}", about, value, labels or None)


def _counts(name: str, about: str, label: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(f"streamreg_{name}", about, labels=[label])
    items = iter(counts.items())
    for text, count in islice(items, MAX_REASONS):
        family.add_metric([text], count)
    # It is there from the start, so that a sum over the family is 0 and not absent.
    family.add_metric([OTHER], sum(count for _, count in items))
    return family
