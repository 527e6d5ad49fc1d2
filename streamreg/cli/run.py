"""`run` and `demo`: a run, shown on the terminal."""

from __future__ import annotations

import logging
import os
import sys
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta

from streamreg.cli import formatting
from streamreg.engine.checks import check_writable
from streamreg.engine.config.forecasts import check_forecast
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import OpenSource, open_source
from streamreg.engine.config.values import Address
from streamreg.engine.loop import Engine
from streamreg.engine.output.snapshot import RunSnapshot
from streamreg.errors import UsageError
from streamreg.runner import prepared, run_settings

log = logging.getLogger("streamreg")

_REDRAW = timedelta(seconds=0.25)
_LOGGED_FIGURES = ("rows", "rejected", "rows_per_s", "lag")
_DEMO_HALF_LIFE = 1000
_DEMO_ADDRESS = Address("127.0.0.1", 8765)


def run_sources(settings: Settings) -> None:
    _run(prepared(settings), open_source)


def run_demo(settings: Settings, rows: int | None) -> None:
    from streamreg.sources.demo import FIELDS, NOISE, DemoSource

    if any(isinstance(span, timedelta) for span in (settings.half_life, settings.metric_window)):
        raise UsageError("the demo's rows have no times; give a number of rows, such as 500")
    if ":" in (settings.model or ""):
        raise UsageError(
            "the demo takes --model ols, lms, adaptive or forecast; run takes your own"
        )
    if settings.save:
        check_writable("--save", settings.save)
    if settings.model == "forecast":
        _run_forecast_demo(settings, rows)
        return
    settings = replace(
        settings,
        target=FIELDS.targets,
        features=FIELDS.features or (),
        half_life=settings.half_life
        or (None if settings.model in ("lms", "adaptive") else _DEMO_HALF_LIFE),
    )
    log.info(
        "Taxi fares, noise %g: the price of a km drifts and that of rain jumps.%s",
        NOISE,
        "" if rows else " Ctrl-C stops.",
    )
    _run(settings, lambda *_: DemoSource(rows), _DEMO_ADDRESS)


def _run_forecast_demo(settings: Settings, rows: int | None) -> None:
    from streamreg.sources.demo_demand import FIELDS, HORIZON, DemandSource

    settings = replace(settings, target=FIELDS.targets, features=FIELDS.features or ())
    settings = replace(settings, time=FIELDS.time, horizon=HORIZON)
    check_forecast(settings)
    log.info("A town's hourly demand for power, a day ahead.%s", "" if rows else " Ctrl-C stops.")
    _run(settings, lambda *_: DemandSource(rows), _DEMO_ADDRESS)


def _run(settings: Settings, open_source: OpenSource, default_http: Address | None = None) -> None:
    try:
        final = run_settings(settings, _show, open_source, default_http)
    except KeyboardInterrupt:
        return
    if not settings.json:
        print(formatting.report(final, settings.target))


def _show(engine: Engine, showing: ExitStack) -> None:
    as_json, for_people = engine.settings.json, engine.settings.log != "json"
    if for_people and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        if not (as_json and sys.stdout.isatty()):
            from streamreg.cli.live import LiveView

            engine.timers.every(_REDRAW, showing.enter_context(LiveView(engine)).redraw)
    elif not as_json:
        engine.on_snapshot.append(_log_progress)


def _log_progress(snapshot: RunSnapshot) -> None:
    if not snapshot.final:
        figures = {name: getattr(snapshot, name) for name in _LOGGED_FIGURES}
        log.info("%s", formatting.progress(snapshot), extra={"figures": figures})
