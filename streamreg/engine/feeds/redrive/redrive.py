"""Keeps the ledger of a run's dead letters, and brings those of `--redrive` back to its feed."""

from __future__ import annotations

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from streamreg.engine.checkpoint.resume import Start
from streamreg.engine.checkpoint.saved import positions_in
from streamreg.engine.config.ids import any_lag
from streamreg.engine.config.sources import OpenSource
from streamreg.engine.feeds.feed import Feed, Output
from streamreg.engine.feeds.reader import no_target
from streamreg.engine.feeds.redrive.letters import (
    Letter,
    decoded,
    decoder_for,
    letters_in,
    lines_of,
    open_letters,
)
from streamreg.errors import UsageError
from streamreg.models.protocol import is_forecaster
from streamreg.sources.batches import batches_of, offsets_by_part
from streamreg.sources.formats import RecordDecoder
from streamreg.sources.reasons import OF_LABEL
from streamreg.sources.source import Batch, Source

log = logging.getLogger("streamreg")

Places = dict[str, list[int]]

_WAIT_SECONDS = 0.1


class Redrive:
    """A letter counts only while the ledger has its place, and taking it clears that place.

    Its record then goes the way of any other, so it is learned, ignored or rejected anew. The
    ledger and the model change in one step, and so they are saved together.
    """

    def __init__(self, start: Start, feed: Feed, open_source: OpenSource, closing: ExitStack):
        settings, trainer = start.settings, start.trainer
        forecasts = settings.model == "forecast" or is_forecaster(trainer.model)
        lag = "--model forecast" if forecasts else any_lag(settings, start.fields, trainer.model)
        if settings.redrive and lag:
            raise UsageError(f"{lag} needs its rows in order, so it does not work with --redrive")
        self._start, self._feed, self._ledger = start, feed, start.ledger
        positions = filter(None, positions_in(start.position))
        self._passed = {part: at for each in positions for part, at in each.offsets.items()}
        self._read_again = self._ledger.parts_beyond(self._passed)
        sources = [open_letters(each, settings, open_source, closing) for each in settings.redrive]
        self._steps = self._all_steps(sources)
        self._fates: Counter[str] = Counter()
        self.ended = not sources

    def note(self, output: Output) -> None:
        """Hear what the trainer has made of some records, whether redriven or not."""
        batch = output.scored.batch
        # A checkpoint may stay before a rejected record, which a restart then finds to be sound.
        if self._read_again and not output.redriven:
            rows = offsets_by_part(batch.parts, batch.offsets)
            self._clear({part: rows[part] for part in self._read_again & rows.keys()})
        # A pair that was rejected after its join is no longer one record.
        settings = self._start.settings
        if output.publish and (output.redriven or settings.dead_letters):
            rejected = _rejected_rows(batch) if settings.predictions or output.repeats else {}
            rows_out = rejected if settings.predictions else output.repeats
            self._ledger.add(batch.rejects, {rejected[row] for row in rows_out})

    def step(self) -> list[Output]:
        """Deal with the next letters, if any come soon."""
        outputs = next(self._steps, None)
        if outputs is None:
            self.ended = True
            self._log_fates()
        return outputs or []

    def _all_steps(self, sources: list[Source]) -> Iterator[list[Output]]:
        feed = self._feed
        lines: defaultdict[tuple[int, str], dict[int, bytes]] = defaultdict(dict)

        @cache
        def decoder(side: int) -> RecordDecoder:
            source = feed.cursors[side].source
            return decoder_for(feed.settings_of[side], source.fields, source.traits)

        for batch in (batch for source in sources for batch in batches_of(source, _WAIT_SECONDS)):
            outputs = []
            for side, letters in self._outstanding(letters_in(batch) if batch else []).items():
                for letter in (letter for letter in letters if letter.needs_its_file):
                    lines[side, letter.part][letter.place] = letter.raw_base64
                if whole := [letter for letter in letters if not letter.needs_its_file]:
                    outputs += self._take(decoded(whole, decoder(side)), side, _places(whole))
            yield outputs
        for (side, path), wanted in lines.items():
            fields, found = feed.cursors[side].source.fields, 0
            readable = Path(path).is_file()
            for batch in lines_of(path, wanted, feed.settings_of[side], fields) if readable else ():
                offsets = [*batch.offsets.tolist(), *(reject.offset for reject in batch.rejects)]
                # A mended copy of the letter may have been taken meanwhile.
                due = self._ledger.reasons(path, offsets)
                found += len(offsets)
                self._fates["settled"] += len(offsets) - len(due)
                yield self._take(_only(batch, due), side, {path: list(due)}) if due else []
            self._fates["changed"] += len(wanted) - found

    def _outstanding(self, letters: list[Letter | None]) -> dict[int, list[Letter]]:
        """The last letter for each place that the ledger has, by its source among the feed's."""
        by_place = {(letter.part, letter.place): letter for letter in letters if letter}
        self._fates["unreadable"] += letters.count(None)
        self._fates["settled"] += len(letters) - letters.count(None)
        places = _places(list(by_place.values()))
        reasons = {part: self._ledger.reasons(part, places[part]) for part in places}
        found: dict[int, list[Letter]] = {}
        for (part, place), letter in by_place.items():
            # The source itself will bring what lies after the checkpoint.
            if place in reasons[part] and place < self._passed.get(part, 0):
                side = int(reasons[part][place].startswith(OF_LABEL))
                found.setdefault(side, []).append(letter)
                self._fates["settled"] -= 1
        return found

    def _take(self, batch: Batch, side: int, places: Places) -> list[Output]:
        published = {
            (part, offset)
            for part in places
            for offset in self._ledger.reasons(part, places[part], only_published=True)
        }
        reasons, why = self._clear(places), no_target(self._feed.fields.targets)
        parts, offsets = batch.parts.tolist(), batch.offsets.tolist()
        # Without its target's field a record would pass as unlabelled, and never come again.
        lacking = np.flatnonzero(batch.lacks_target()).tolist()
        lacking = [row for row in lacking if side or reasons[parts[row]][offsets[row]] == why[0]]
        batch = batch.rejecting(dict.fromkeys(lacking, (*why, True)))
        with self._start.guards.out_of_turn():
            outputs = [_as_redriven(each, published) for each in self._feed.learn(batch, side)]
        again = sum(len(each.scored.batch.rejects) for each in outputs if each.redriven)
        self._fates.update(taken=sum(map(len, places.values())) - again, again=again)
        return outputs

    def _clear(self, places: Places) -> dict[str, dict[int, str]]:
        """These records no longer count as rejected. Returns why they did."""
        reasons = {part: self._ledger.reasons(part, places[part], remove=True) for part in places}
        with self._start.trainer.lock:
            counts = self._start.trainer.counts
            counts.rejected -= Counter(why for part in reasons.values() for why in part.values())
        return reasons

    def _log_fates(self) -> None:
        fates = {name: f"{self._fates[name]:,}" for name in _FATES}
        log.info("Dead letters: %s", "; ".join(_FATES[n].format(fates[n]) for n in _USUAL))
        for name in _FATES.keys() - set(_USUAL):
            if self._fates[name]:
                log.warning("%s", _FATES[name].format(fates[name]))


_FATES = {
    "taken": "{} were taken back",
    "again": "{} were rejected again",
    "settled": "{} were passed over, as repeats or as not rejected by this state",
    "unreadable": "{} records of --redrive are no dead letters, or were cut short to fit a topic",
    "changed": "{} dead letters hold lines that their file no longer has. To learn such a line, "
    "put its values in the letter's raw_base64 as a JSON object",
}
_USUAL = ("taken", "again", "settled")


def _as_redriven(output: Output, published: set[tuple[str, int]]) -> Output:
    rejected = _rejected_rows(output.scored.batch)
    repeats = [row for row, place in rejected.items() if place in published]
    return output._replace(redriven=output.publish, repeats=repeats)


def _rejected_rows(batch: Batch) -> dict[int, tuple[str, int]]:
    """The places of the rows that were predicted but not learned, as those with a gap are."""
    if not batch.rejects:
        return {}
    rejected = {(reject.part, reject.offset) for reject in batch.rejects}
    rows = np.flatnonzero(np.isin(batch.offsets, [offset for _, offset in rejected]))
    places = zip(batch.parts.take(rows).tolist(), batch.offsets[rows].tolist(), strict=True)
    return {row: at for row, at in zip(rows.tolist(), places, strict=True) if at in rejected}


def _places(letters: list[Letter]) -> Places:
    places: Places = {}
    for letter in letters:
        places.setdefault(letter.part, []).append(letter.place)
    return places


def _only(batch: Batch, offsets: dict[int, str]) -> Batch:
    others = np.flatnonzero(~np.isin(batch.offsets, list(offsets)))
    rejects = [reject for reject in batch.rejects if reject.offset in offsets]
    return replace(batch, rejects=rejects).without(others)
