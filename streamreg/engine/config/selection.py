"""From `--range`, `--where` and `--skip` to what a source applies."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import is_topic
from streamreg.errors import UsageError, listed
from streamreg.sources.selection import Selection, Skip
from streamreg.sources.source import Position

log = logging.getLogger("streamreg")


def selection_of(settings: Settings, old_names: dict[str, str]) -> Selection:
    """`old_names` has what batches call each field that was renamed."""
    return Selection(
        tuple(r._replace(column=old_names.get(r.column, r.column)) for r in settings.range),
        tuple(c._replace(column=old_names.get(c.column, c.column)) for c in settings.where),
        tuple(skip._replace(part=_part(skip, settings)) for skip in settings.skip),
    )


def as_options(selection: Selection) -> list[str]:
    given = {"range": selection.ranges, "where": selection.conditions, "skip": selection.skips}
    return [f"--{name} {item}" for name, items in given.items() for item in items]


def log_changes(before: Sequence[str], now: Selection, position: Position | None) -> None:
    """`before` are the checkpoint's options. What it has learned stays learned."""
    options = as_options(now)
    if dropped := [each for each in before if each not in options and "--skip" not in each]:
        log.warning("No longer in force: %s", ", ".join(dropped))
    if added := [each for each in options if each not in before]:
        log.info("For the records from here on: %s", ", ".join(added))
    offsets = position.offsets if position else {}
    for skip in now.skips:
        if f"--skip {skip}" in added and skip.first < offsets.get(skip.part, 0):
            log.warning(
                "--skip %s comes too late for the records before %d, which the checkpoint has "
                "passed. To take them out of the fit, go back with `streamreg rollback`",
                *(skip, offsets[skip.part]),
            )


def _part(skip: Skip, settings: Settings) -> str:
    """What the source calls the partition or the file, however `skip` spells it."""
    sources = *settings.sources, *settings.labels
    topics = [t for url in sources if is_topic(url) for t in url.rpartition("/")[2].split(",")]
    if (match := re.fullmatch(r"(.+)/(\d{1,9})", skip.part)) and match[1] in topics:
        return f"{match[1]}/{int(match[2])}"
    files = [source for source in sources if not is_topic(source)]
    if skip.part in ("-", "stdin") and "-" in files:
        return "stdin"
    for file in files:
        if Path(file).resolve() == Path(skip.part).resolve():
            return file
    places = [*(f"{topic}/PARTITION" for topic in topics), *files]
    raise UsageError(f"--skip {skip} names no source of this run; expected {listed(places)}")
