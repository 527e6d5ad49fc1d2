"""How a run begins: afresh, from a saved model, or from its own checkpoint."""

from __future__ import annotations

import logging
import secrets
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from typing import Any

from streamreg.engine.checkpoint.history import written_at
from streamreg.engine.checkpoint.ledger import Ledger
from streamreg.engine.checkpoint.provenance import fingerprint, joined
from streamreg.engine.checkpoint.saved import (
    LABELS,
    Saved,
    as_saved,
    from_document,
    open_saved,
    sound,
    to_document,
    with_code,
    write_saved,
)
from streamreg.engine.checkpoint.text_columns import has_features, with_text_columns
from streamreg.engine.config.forecasts import DEFAULT_HORIZON, check_forecast
from streamreg.engine.config.guards import build_guards, check_new_codes
from streamreg.engine.config.ids import check_same_id, id_of, learned_ids, with_ids
from streamreg.engine.config.keys import key_option, no_key_column
from streamreg.engine.config.models import build_estimator, build_model, retune, shape_of
from streamreg.engine.config.selection import as_options, log_changes, selection_of
from streamreg.engine.config.settings import FROM_INIT, Settings, flag
from streamreg.engine.config.sources import reads_topics
from streamreg.engine.config.terms import as_left_by_a_run, term_differences
from streamreg.engine.config.values import spelled
from streamreg.engine.journal import Journal
from streamreg.errors import UsageError, as_usage_error
from streamreg.join import LabelJoin
from streamreg.join.learned_ids import LearnedIds
from streamreg.metrics import Sample, Scoreboard
from streamreg.models.protocol import imputes, is_exact, is_forecaster, step_of, takes_keys
from streamreg.sources.source import KEY, Fields, Position
from streamreg.sources.terms import resolved, with_terms
from streamreg.sources.times import UNITS
from streamreg.state import Count, typed
from streamreg.training.guards import Guards
from streamreg.training.guards.order import OrderGuard
from streamreg.training.guards.values import ValueGuard
from streamreg.training.predictions import check_intervals
from streamreg.training.trainer import Counts, Trainer

log = logging.getLogger("streamreg")

_DEFAULTS = {"model": "ols", "poly": 1, "horizon": DEFAULT_HORIZON}
_RUN_TYPES: dict[str, Any] = {
    **dict.fromkeys(("name", "group"), str | None),
    **dict.fromkeys(("rows", "inherited", "unlabelled"), Count),
    "rejected": {str: Count},
    "ignored": {str: Count},
    "scores": Scoreboard,
    "join": LabelJoin | None,
    "value_guard": ValueGuard,
    "order_guard": OrderGuard | None,
}


@dataclass(frozen=True)
class Start:
    settings: Settings
    trainer: Trainer
    guards: Guards
    fields: Fields
    position: Position | None
    """None if this is a new run."""
    group: str | None
    """The consumer group that lag tools watch. Only a run with a state has one."""
    origins: tuple[str, ...] = ()
    join: LabelJoin | None = None
    """What waited for a label, or for its row."""
    journal: Journal = field(default_factory=Journal)
    written: float | None = None
    """When its checkpoint was, in epoch seconds."""
    ids: LearnedIds | None = None
    ledger: Ledger = field(default_factory=Ledger)
    read_before: Position | None = None
    """The files and partitions that its `origins` had learned from."""

    def saved(self, fields: Fields, position: Position, sample: Sample | None) -> Saved:
        model = self.trainer.model
        return Saved(model, fields, position, sample, self.origins, read_before=self.read_before)


def with_saved_target(settings: Settings) -> Settings:
    """The model of --init names the target, if the settings do not."""
    if settings.target or not settings.init:
        return settings
    fields = open_saved(settings.init).fields
    return replace(settings, target=(fields.target_term,) if fields.target_term else fields.targets)


def named_group(settings: Settings) -> str | None:
    """The consumer group of --name. A state without a name keeps a random one."""
    return f"streamreg-{settings.name}" if settings.name else None


def begin(settings: Settings, checkpoint: dict[str, Any] | None) -> Start:
    if checkpoint is None:
        return _afresh(settings, None, named_group(settings) or f"streamreg-{secrets.token_hex(6)}")
    if "run" not in checkpoint:
        raise UsageError(f"{settings.state} holds a saved model, not a checkpoint; use --init")
    with sound(settings.state):
        start = _resume(settings, checkpoint["run"], from_document(checkpoint))
        return replace(start, journal=Journal.of(checkpoint), written=written_at(checkpoint))


def _resume(settings: Settings, run: dict[str, Any], saved: Saved) -> Start:
    for part in run.keys() & _RUN_TYPES.keys():
        typed(run[part], _RUN_TYPES[part])
    settings = replace(settings, name=settings.name or run.get("name"))
    group = named_group(settings) or run["group"]
    if not run["rows"]:
        # Only a starting point was kept, so every setting is still open.
        same_start = run["start"] == settings.start
        return _afresh(settings, saved.position if same_start else None, group)

    settings = _with_time_unit(settings, run)
    owner = f"the checkpoint in {settings.state}"
    saved = with_code(saved, settings, owner)
    fields = _adopt(settings, saved, owner, as_it_is=settings.init is not None)
    check_same_id(settings, fields, run, settings.state)
    scores = run["scores"]
    if scores.targets > len(fields.targets) or run["inherited"] > run["rows"]:
        raise ValueError("its counts and scores are not those of its model")
    if run["metric_window"] != settings.metric_window:
        log.warning("--metric-window has changed, so the scores start again")
        scores = _scoreboard(settings, warmup=0)
    rejected, ignored = Counter(run["rejected"]), Counter(run["ignored"])
    counts = Counts(run["rows"], run["inherited"], run["unlabelled"], rejected, ignored)
    log_changes(run.get("selection", ()), fields.selection, saved.position)
    sample = _new_sample(settings)
    if saved.sample is not None and saved.sample.size == sample.size:
        sample = saved.sample
    trainer = Trainer(saved.model, scores, sample, counts, fields.targets)
    guards = build_guards(settings, fields, saved.model, saved.sample, run)
    check_new_codes(settings, guards, saved.fields, fields)
    origins, join = saved.origins, run.get("join")
    start = Start(settings, trainer, guards, fields, saved.position, group, origins, join)
    return _publishing(_with_records_met(replace(start, read_before=saved.read_before), run))


def _with_time_unit(settings: Settings, run: Mapping[str, Any]) -> Settings:
    if settings.time_format is None and run.get("time_format") in UNITS:
        # Only a stream's first numbers are checked for their unit, so these would pass as seconds.
        return replace(settings, time_format=run["time_format"])
    return settings


def checkpoint_document(
    start: Start,
    fields: Fields,
    position: Position,
    read_again: Counter[str],
    join: LabelJoin | None,
) -> dict[str, Any]:
    """`read_again` counts the rejects after `position`, which a restart will count anew."""
    trainer, counts = start.trainer, start.trainer.counts
    run = {
        "name": start.settings.name,
        "group": start.group,
        "start": start.settings.start,
        "time_format": start.settings.time_format,
        "metric_window": start.settings.metric_window,
        "scores": trainer.scores,
        "rows": counts.rows,
        "inherited": counts.inherited,
        "unlabelled": counts.unlabelled,
        "rejected": dict(counts.rejected - read_again),
        "ignored": dict(counts.ignored),
        "id": id_of(start.settings, fields),
        "ids": start.ids and start.ids.get_state(),
        "ledger": start.ledger.get_state(),
        "join": join,
        "selection": as_options(start.fields.selection),
        "value_guard": start.guards.values,
        "order_guard": start.guards.order,
        "journal": start.journal.get_state(with_records=start.settings.sample != 0),
    }
    return to_document(start.saved(fields, position, trainer.sample)) | {"run": run}


def save_model(start: Start, fields: Fields, position: Position) -> None:
    """Write the file of --save, if there is one."""
    settings, trainer = start.settings, start.trainer
    if settings.save and not trainer.counts.rows:
        log.warning("nothing was learned, so %s was not written", settings.save)
    elif settings.save:
        sample = trainer.sample
        if sample and settings.sample is None:
            # Saved models get passed around, so they hold rows of the data only on request.
            sample = sample.without_rows()
        write_saved(settings.save, start.saved(fields, position, sample))


def wanted_fields(settings: Settings, renamed_before: dict[str, str]) -> Fields:
    """The columns that the settings name, each under its old name if it was renamed."""
    renamed = renamed_before | dict(settings.rename)
    old = {new: name for name, new in renamed.items()}

    def named(*names: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(old.get(name, name) for name in names))

    # A forecast's inputs must be known ahead, so no column is one unless it is named.
    forecasts = settings.model == "forecast"
    features = named(*settings.features, *settings.categorical)
    return Fields(
        targets=named(*settings.target),
        features=features if settings.features or forecasts else None,
        forecasts=forecasts,
        categorical=named(*settings.categorical),
        weight=settings.weight and old.get(settings.weight, settings.weight),
        time=settings.time and old.get(settings.time, settings.time),
        tags=named(key) if (key := settings.key or settings.absorb) else (),
        renamed=renamed,
        missing_values=settings.missing_values,
        selection=selection_of(settings, old),
    ).for_gaps(settings.missing)


def run_fields(settings: Settings, renamed_before: dict[str, str]) -> Fields:
    """`wanted_fields`, where the features and the target may be terms."""
    fields = wanted_fields(settings, renamed_before)
    return with_terms(fields, tuple(fields.old_name(name) or name for name in settings.features))


def _afresh(settings: Settings, position: Position | None, group: str) -> Start:
    origins: tuple[str, ...] = ()
    sample = read_before = None
    run: Mapping[str, Any] = {}
    own = settings.own_model
    if settings.init or (own and own.n):
        owner = settings.init or "the given model"
        if settings.init:
            saved = with_code(open_saved(settings.init, to_read_columns=True), settings, owner)
        else:
            saved = _with_its_terms(as_saved(own, owner), settings)
        origins = (*saved.origins, fingerprint(saved.model))
        read_before = joined([saved.read_before, saved.position])
        saved = with_text_columns(saved, settings, settings.sources)
        if settings.start == FROM_INIT:
            position, run = _position_to_go_on(settings, saved), saved.run
            settings = _with_time_unit(settings, run)
        if settings.init:
            from streamreg.engine.checkpoint.reshape import with_changes

            saved = with_changes(saved, settings, _wanted_of(settings, saved.fields), position)
        model, fields = saved.model, _adopt(settings, saved, str(owner), as_it_is=True)
        if is_forecaster(model):
            settings = replace(settings, model="forecast", time=settings.time or fields.time)
            check_forecast(settings)
        others = (Counter(run.get(name, {})) for name in ("rejected", "ignored"))
        inherited = run.get("inherited", 0) if settings.start == FROM_INIT else model.n
        counts, sample = Counts(model.n, inherited, run.get("unlabelled", 0), *others), saved.sample
        log.info("Starting from %s, which has learned %s rows", owner, f"{model.n:,}")
        if not fields.target_term and (step := step_of(model, "TransformTarget")):
            log.info("It fits the %s of %s, as it did before", step.function, fields.targets[0])
        _warn_of_overlap(settings, saved)
    else:
        model, fields, counts = None, run_fields(settings, {}), Counts()
        build_estimator(settings, fields.targets)  # only to refuse wrong settings at once
    scores = _scoreboard(settings, settings.warmup)
    scores.rows = counts.rows
    build = partial(build_model, settings)
    trainer = Trainer(model, scores, _new_sample(settings), counts, fields.targets, build)
    guards = build_guards(settings, fields, model, sample, {})
    group_name = group if settings.state else None
    start = Start(settings, trainer, guards, fields, position, group_name, origins)
    return _publishing(_with_records_met(replace(start, read_before=read_before), run))


def _with_its_terms(saved: Saved, settings: Settings) -> Saved:
    """A user's model that has learned, maybe in an earlier run with the same terms."""
    wanted, as_terms = _wanted_of(settings, saved.fields), run_fields(settings, {})
    # A bare model's feature log(km) passes for a column, unless the source shows that it is none.
    if (
        as_terms.terms
        and not wanted.terms
        and has_features(saved, settings, settings.sources) is False
    ):
        wanted = resolved(as_terms, lambda name: False)
    return replace(saved, fields=as_left_by_a_run(settings, saved.fields, wanted))


def _position_to_go_on(settings: Settings, saved: Saved) -> Position:
    if saved.position is None or "merged" in saved.position.identity:
        raise UsageError(f"{settings.init} does not say where its run stopped; leave out --start")
    if settings.labels or LABELS in saved.position.identity:
        raise UsageError("--start init does not work with --labels, as waiting rows would be lost")
    if reads_topics(settings) == ("files" in saved.position.identity):
        raise UsageError(f"{settings.init} read another kind of source; leave out --start")
    check_same_id(settings, saved.fields, saved.run, settings.init)
    return saved.position


def _with_records_met(start: Start, run: Mapping[str, Any]) -> Start:
    """`start` with the ids that a checkpoint's `run` has learned, and its dead letters' places."""
    fields = with_ids(start.settings, start.fields, start.trainer.model)
    ids = learned_ids(start.settings, fields, start.trainer.counts.rows, run)
    return replace(start, fields=fields, ids=ids, ledger=Ledger(run.get("ledger", ())))


def _publishing(start: Start) -> Start:
    """`start`, set to read and to work out what its predictions are published with."""
    settings, fields, trainer = start.settings, start.fields, start.trainer
    if settings.interval:
        model = trainer.model or build_estimator(settings, fields.targets)
        check_intervals(model, settings.interval)
        trainer.level = settings.interval
    names = [fields.old_name(name) or name for name in settings.passthrough]
    names += [KEY] if settings.predictions and reads_topics(settings) else []
    passed = tuple(dict.fromkeys(names))
    settings, fields = replace(settings, passthrough=passed), replace(fields, passed=passed)
    return replace(start, settings=settings, fields=fields)


def _scoreboard(settings: Settings, warmup: int | None) -> Scoreboard:
    with as_usage_error("--metric-window is too long: "):
        return Scoreboard(window=settings.metric_window, warmup=warmup)


def _warn_of_overlap(settings: Settings, saved: Saved) -> None:
    parts = saved.position.offsets if saved.position else {}
    names = set(settings.sources)
    if reads_topics(settings) and settings.start == "earliest":
        names = {f"{topic}/0" for url in names for topic in url.rpartition("/")[2].split(",")}
    if settings.start != FROM_INIT and (again := sorted(names & parts.keys())):
        log.warning(
            "%s has already learned from %s, and those rows will count again. "
            "With --start init, or with its --state, a run goes on where that one stopped",
            settings.init,
            again[0],
        )


def _wanted_of(settings: Settings, kept: Fields) -> Fields:
    """`run_fields`, for a model that has been reading the columns `kept`."""
    wanted = run_fields(settings, kept.renamed)
    return resolved(wanted, {*(kept.features or ()), *kept.targets}.__contains__)


def _adopt(settings: Settings, saved: Saved, owner: str, as_it_is: bool) -> Fields:
    """Refuse settings that `saved` was not learned with, and apply those that may change.

    `as_it_is`, it brings the settings that are not repeated beside it, as the model of --init does.
    """
    kept, wanted = saved.fields, _wanted_of(settings, saved.fields)
    differences = term_differences(settings, saved.model, kept, wanted, as_it_is)
    if not kept.targets and len(wanted.targets) > 1:
        differences.append(("target", "one column", wanted.targets))
    if kept.targets and wanted.targets != kept.targets:
        differences.append(("target", kept.targets, wanted.targets))
    if wanted.features and set(wanted.features) != set(kept.features or ()):
        differences.append(("features", kept.features, wanted.features))
    if not set(wanted.categorical) <= set(kept.categorical):
        differences.append(("categorical", kept.categorical, wanted.categorical))
    option = key_option(saved.model)
    other = "key" if option == "absorb" else "absorb"
    if takes_keys(saved.model) and (getattr(settings, other) or not (kept.tags or wanted.tags)):
        raise no_key_column(saved.model, owner, flag(option))
    differences.append((other, None, getattr(settings, other)))
    if not takes_keys(saved.model) or (kept.tags and not as_it_is):
        differences.append((option, kept.tags or None, wanted.tags or None))
    if not as_it_is or kept.weight or kept.time:
        differences += [("weight", kept.weight, wanted.weight), ("time", kept.time, wanted.time)]
    differences += [
        (name, value, getattr(settings, name)) for name, value in shape_of(saved.model).items()
    ]
    for name, before, now in differences:
        if (now is None or now is False) and (as_it_is or name == "max_categories"):
            continue
        if (before or None) != (now or _DEFAULTS.get(name)):
            cure = "--rename OLD=NEW maps a renamed field. " if name == "features" else ""
            if name in ("features", "half_life") and is_exact(saved.model) and not as_it_is:
                cure += (
                    "To keep the history, give it as --init, with --start init and a new --state. "
                )
            raise UsageError(
                f"{flag(name)} is {spelled(now)}, but was {spelled(before)} for {owner}. {cure}"
                "Give the same setting, or begin a new model in another --state folder."
            )
    timed = any(isinstance(value, timedelta) for value in shape_of(saved.model).values())
    if timed and not (wanted.time or kept.time):
        raise UsageError(f"{owner} forgets by time, so it needs --time COLUMN")
    retune(saved.model, settings, keep_unset=as_it_is)
    return replace(
        kept,
        targets=wanted.targets,
        weight=wanted.weight or kept.weight,
        time=wanted.time or kept.time,
        tags=wanted.tags or kept.tags,
        renamed=wanted.renamed,
        missing_values=wanted.missing_values or kept.missing_values,
        selection=wanted.selection,
    ).for_gaps("impute" if imputes(saved.model) else settings.missing)


def _new_sample(settings: Settings) -> Sample:
    if settings.sample is not None:
        return Sample(settings.sample)
    return Sample() if settings.state else Sample(0)
