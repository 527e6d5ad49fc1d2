"""The view of a run that a terminal gets."""

from __future__ import annotations

import time
from collections import deque
from typing import Self

from msgspec.structs import replace
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from streamreg.cli import formatting
from streamreg.engine.loop import Engine
from streamreg.engine.output.snapshot import RunSnapshot
from streamreg.logs import plain

_BARS = "▁▂▃▄▅▆▇█"
_HISTORY = 60
_RATE_OVER_REDRAWS = 8
_MOST_FATES = 4
_LINES_BESIDE_WEIGHTS = 18


class LiveView:
    """Draws on stderr, under the log, and leaves nothing behind."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._errors: deque[float] = deque(maxlen=_HISTORY)
        self._rows = deque([(time.monotonic(), engine.snapshot.rows)], maxlen=_RATE_OVER_REDRAWS)
        self._live = Live(
            console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
        )

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._live.stop()

    def redraw(self) -> None:
        snapshot, now = self._engine.describe(), time.monotonic()
        if snapshot.rolling.rmse is not None and snapshot.rows > self._rows[-1][1]:
            self._errors.append(snapshot.rolling.rmse)
        then, rows_then = self._rows[0]
        self._rows.append((now, snapshot.rows))
        snapshot = replace(snapshot, rows_per_s=(snapshot.rows - rows_then) / (now - then))
        self._live.update(self._picture(snapshot), refresh=True)

    def _picture(self, snapshot: RunSnapshot) -> RenderableType:
        parts: list[RenderableType] = [Text(), Text(formatting.counts(snapshot), "bold")]
        if problem := self._engine.problem():
            parts.append(Text(plain(problem), "bold red"))
        if snapshot.progress is not None:
            bar = Table.grid(padding=(0, 1))
            bar.add_row(ProgressBar(1, snapshot.progress, 50), f"{snapshot.progress:.0%}")
            parts.append(bar)
        if fates := formatting.fate_cells(snapshot):
            parts += [Text(), _table(fates, _MOST_FATES)]
        parts += [Text(), _table(formatting.score_cells(snapshot), 2)]
        if self._errors:
            parts.append(Text.assemble("rolling RMSE     ", (self._sparkline(), "cyan")))
        health = formatting.health(snapshot.coverage, snapshot.drift, snapshot.horizons)
        parts += [Text(line, no_wrap=True) for line in health]
        if keys := formatting.key_cells(snapshot.keys):
            parts += [Text(), _table(keys, len(keys))]
        if snapshot.rows and snapshot.horizons is None:
            weights = formatting.fit_cells(snapshot, self._engine.settings.target)
            room = self._live.console.height - _LINES_BESIDE_WEIGHTS - len(health) - len(keys)
            parts += [Text(), _table(weights, max(3, room))]
        return Group(*parts)

    def _sparkline(self) -> str:
        top = max(self._errors) or 1.0
        return "".join(_BARS[round(error / top * (len(_BARS) - 1))] for error in self._errors)


def _table(cells: formatting.Cells, most_rows: int) -> Table:
    header, *rows = cells
    table = Table(box=None, pad_edge=False, header_style="dim")
    for index, name in enumerate(header):
        table.add_column(Text(name), justify="right" if index else "left", no_wrap=True)
    for row in rows[:most_rows]:
        table.add_row(*map(Text, row))
    if len(rows) > most_rows:
        table.add_row(Text(f"and {len(rows) - most_rows:,} more", "dim"))
    return table
