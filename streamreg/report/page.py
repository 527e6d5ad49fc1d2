"""A model's findings, tables and pictures as one HTML page that needs nothing else."""

from __future__ import annotations

from collections.abc import Iterator

from streamreg.engine.checkpoint.saved import Saved
from streamreg.models.protocol import is_adaptive, is_forecaster, takes_keys
from streamreg.plots.canvas import printable
from streamreg.report import (
    diagnosis,
    fit_sections,
    forecast_sections,
    header,
    key_sections,
    markup,
    score_sections,
)
from streamreg.report.files import FileScores
from streamreg.report.subject import Subject, subjects


def page(title: str, saved: Saved, files: FileScores | None, why_no_rows: str) -> str:
    parts = [markup.heading(1, title), header.description(saved, files)]
    if files:
        parts += map(markup.warning, header.warnings_of(saved, files))
    for subject in subjects(saved, files, why_no_rows):
        named = subject.target is not None or saved.fields.targets
        parts.append(markup.heading(2, f"Target {printable(subject.name)}" if named else "Fit"))
        parts += _sections(subject)
    if files:
        parts += header.files_section(files)
    return markup.document(title, parts)


def _sections(subject: Subject) -> Iterator[str]:
    model, found = subject.model, diagnosis.diagnose(subject)
    yield from diagnosis.section(subject, found)
    if is_forecaster(model):
        yield from forecast_sections.horizons(subject)
        yield from forecast_sections.outlook(subject)
    else:
        yield from fit_sections.coefficients(subject)
    if takes_keys(model):
        yield from key_sections.keys(subject)
    if is_adaptive(model):
        yield from fit_sections.adaptation(subject)
    yield from score_sections.on_files(subject)
    yield from score_sections.on_stream(subject)
    yield from score_sections.residuals(subject, [name for each in found for name in each.inputs])
    if not is_forecaster(model):
        yield from fit_sections.along_the_stream(subject)
        yield from fit_sections.paths(subject)
