"""`report`: a saved model's findings, tables and pictures, as one page."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from streamreg.engine.checkpoint.saved import Saved, open_saved
from streamreg.engine.checkpoint.text_columns import open_for_files
from streamreg.engine.checks import check_writable
from streamreg.engine.config.settings import Settings, flag
from streamreg.engine.config.sources import is_topic
from streamreg.engine.config.values import Place
from streamreg.errors import StreamregError, UsageError
from streamreg.models.protocol import takes_keys
from streamreg.report.files import FileScores, score_files
from streamreg.report.header import warnings_of
from streamreg.report.learned import LearnedFiles
from streamreg.report.page import page

log = logging.getLogger("streamreg")

_NO_ROWS = (
    "No scored rows were kept with this model. Give labelled rows, as in streamreg report MODEL "
    "FILE, or keep some with the model by streamreg run --sample 2000."
)
_OTHER_ROWS = (
    "The learned files give other rows than the run learned. Give the report the run's --where, "
    "--range, --skip and reading options."
)
# The share of rows that guards may have kept from a run, whose files still stand for it.
_FEW = 0.01


def write_report(settings: Settings, model: Place, files: Sequence[str], output: Path) -> None:
    check_writable("--output", output)
    # The suffix keeps a slip of the hand from overwriting a model or a data file.
    if output.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--output is {output}; expected a name that ends in .html")
    if any(map(is_topic, files)):
        raise UsageError("report reads files; for a topic, report on the --state folder of its run")
    scores: FileScores | None
    if files:
        saved, scores, why_no_rows = *_scored(model, settings, files), ""
    else:
        saved, scores, why_no_rows = _without_files(model, settings)
    for warning in warnings_of(saved, scores) if scores else ():
        log.warning("%s", warning)
    title = model.resolve().name if isinstance(model, Path) else str(model)
    html = page(title, saved, scores, why_no_rows)
    output.write_text(html, encoding="utf-8", errors="backslashreplace")
    log.info("Wrote %s", output)


def _scored(model: Place, settings: Settings, files: Sequence[str]) -> tuple[Saved, FileScores]:
    saved = _with_target(open_for_files(model, settings, files), settings)
    if not saved.fields.targets:
        raise UsageError("this model does not name its target; give --target with one column")
    scores = score_files(saved, settings, files)
    if not any(counts.scored or counts.unscored for counts in scores.files):
        raise StreamregError("nothing was scored: no record has a target and all the features")
    return saved, scores


def _without_files(model: Place, settings: Settings) -> tuple[Saved, FileScores | None, str]:
    """The rows that the model has kept will do. If not, it is scored on the files it learned."""
    saved = _with_target(open_saved(model), settings)
    asked = _options_for_files(saved, settings)
    has_rows = saved.sample and len(saved.sample.scored().row)
    # The kept rows do not have their keys.
    if has_rows and not (asked or takes_keys(saved.model)):
        return saved, None, ""
    folder = model.parent if isinstance(model, Path) else Path()
    if files := LearnedFiles(saved, settings.encoding).still_there(folder):
        log.info("Reading the learned rows again, from %s", ", ".join(files))
        try:
            ready, scores = _scored(model, settings, files)
        except StreamregError as error:
            if asked:
                raise
            # Such as for want of the user's code, or of a reading option that the run had.
            why = f"The learned files could not be read again: {error}"
            log.warning("%s", why)
            return saved, None, why
        if not (asked or _are_the_learned_rows(ready, scores)):
            return saved, None, _OTHER_ROWS
        return ready, replace(scores, were_named=False), ""
    for name in asked:
        raise UsageError(
            f"{flag(name)} says how to read files, and there are none; give the files after "
            f"{model}, or leave it out"
        )
    return saved, None, _NO_ROWS


def _are_the_learned_rows(saved: Saved, scores: FileScores) -> bool:
    """The run may have had options, which the model does not keep, that gave it other rows."""
    rows = sum(counts.scored + counts.unscored for counts in scores.files)
    # A model that began from another has learned more than these files.
    lacking = 0 if saved.origins else saved.model.n - rows
    return bool(max(scores.passed_over(saved.model), lacking) <= _FEW * saved.model.n)


def _with_target(saved: Saved, settings: Settings) -> Saved:
    kept = saved.fields
    if not kept.targets and len(settings.target) > 1:
        raise UsageError("this model has one target; give --target with one column")
    if kept.targets and settings.target not in ((), kept.targets, (kept.target_term,)):
        raise UsageError(
            f"this model predicts {', '.join(kept.targets)}; leave out --target, "
            f"and use --rename OLD=NEW if the files call it something else"
        )
    return replace(saved, fields=replace(kept, targets=kept.targets or settings.target))


def _options_for_files(saved: Saved, settings: Settings) -> list[str]:
    """Those that ask for something other than what the run had."""
    kept = saved.fields
    differs = {
        "time": settings.time not in (None, kept.time),
        "key": settings.key not in (None, *kept.tags),
        "rename": not dict(settings.rename).items() <= kept.renamed.items(),
        "missing_values": settings.missing_values not in ((), kept.missing_values),
        **{name: bool(getattr(settings, name)) for name in ("where", "range", "skip")},
    }
    return [name for name, is_new in differs.items() if is_new]
