"""The findings that open the report: which checks a model gets, and on which rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamreg.metrics.snapshot import keys_of
from streamreg.models.protocol import is_adaptive, is_forecaster, is_keyed, pooled_of, takes_keys
from streamreg.report import checks, findings, markup
from streamreg.report.cures import Cures
from streamreg.report.findings import Finding
from streamreg.report.forecast_sections import horizons_of
from streamreg.report.subject import Subject

# What the fit of a model with no summary is taken to rest on, in rows.
_SHORT_MEMORY = 30


def diagnose(subject: Subject) -> list[Finding]:
    model, group, rows, sample = subject.model, subject.group, subject.residuals, subject.sample
    keys = keys_of(model) if is_keyed(model) else None
    cures = Cures(subject.saved, subject.name, max(keys.count, 1) if keys else 1)
    found: list[Finding] = []
    if is_forecaster(model):
        found += findings.of_horizons(horizons_of(subject, group), cures)
    elif rows and checks.are_testable(rows):
        if takes_keys(model) and not group:
            # The stream's sample knows the row before, but not the key's row before.
            rows = replace(rows, previous=np.full(len(rows.row), np.nan))
        if (
            keys
            and (labels := rows.inputs.get(next(iter(subject.saved.fields.tags), None))) is not None
        ):
            rows = replace(rows, series=np.unique(labels, return_inverse=True)[1])
        learning, adapts = not group or group.is_replay, is_adaptive(model)
        found += findings.of_residuals(
            rows,
            cures,
            learning=learning,
            memory=_memory(subject),
            fit_variance=_fit_variance(subject),
            adapts=adapts,
        )
    if sample and sample.total and not (rows and checks.are_rounding(rows)):
        total, latest = map(subject.own_scores, (sample.total, sample.history[-1].rolling))
        last = group.keys.last_rmse(subject.column) if group and group.keys else total.last_rmse
        found += findings.of_scores(total, latest, last, cures, rows, found.copy())
    # Findings that share a cure stand together.
    cures_in_turn = [finding.cure for finding in found]
    return sorted(found, key=lambda finding: cures_in_turn.index(finding.cure))


def _memory(subject: Subject) -> float | None:
    """How many rows the fit rests on, if it should be right on average for the rows at hand."""
    is_new = subject.files and subject.group and subject.group is subject.files.others
    if not (is_new and getattr(pooled_of(subject.model), "fit_intercept", True)):
        return None
    return max(subject.summary.n, 1) if subject.summary else _SHORT_MEMORY


def _fit_variance(subject: Subject) -> float:
    """That of the fit's level, by all of the run's errors, as a sample may miss the wild ones."""
    if not (subject.run and subject.run.total) or subject.transform:
        return 0.0
    total = subject.own_scores(subject.run.total)
    return (total.rmse or 0.0) ** 2 / max(
        min(total.n, subject.summary.n if subject.summary else total.n), 1
    )


def section(subject: Subject, found: list[Finding]) -> Iterator[str]:
    rows = subject.residuals
    yield markup.heading(3, "Findings")
    if found:
        yield markup.findings(found)
    if len(found) > 1:
        yield markup.text("One fault can cause another, so cure the first and then report again.")
    if is_forecaster(subject.model):
        checked = "The forecasts were compared with the last target and with the last season."
    elif rows and checks.are_testable(rows):
        correlation = "autocorrelation, " * bool(subject.group or not takes_keys(subject.model))
        checked = (
            f"{len(rows.row):,} rows of {subject.origin} were checked for bends, drift, "
            f"{correlation}noise that grows and a naive forecast that wins."
        )
    else:
        few = f"The checks need {checks.FEWEST_ROWS} scored rows." if rows else subject.why_no_rows
        yield markup.text(f"The residuals were not checked. {few}")
        return
    yield markup.text(checked if found else f"No fault was found. {checked}")
