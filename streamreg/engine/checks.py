"""Refuses settings that contradict each other, before anything is read or written."""

from __future__ import annotations

import os
from datetime import timedelta
from pathlib import Path

from streamreg.engine.checkpoint.folder import KEPT, PREVIOUS
from streamreg.engine.checkpoint.protocol import CURRENT, REWINDS
from streamreg.engine.config import values
from streamreg.engine.config.forecasts import check_forecast
from streamreg.engine.config.settings import FROM_INIT, Settings, flag
from streamreg.engine.config.sources import is_topic, reads_topics
from streamreg.errors import UsageError
from streamreg.persist import MAGIC

_SINKS = ("snapshots", "predictions", "dead_letters")


def check(settings: Settings) -> None:
    _check_sources(settings)
    _check_columns(settings)
    check_forecast(settings)
    _check_keys(settings)
    _check_labels(settings)
    _check_state(settings)
    _check_outputs(settings)


def check_writable(option: str, path: Path) -> None:
    """Fail now rather than after all the work."""
    if path.is_dir():
        raise UsageError(f"{option} {path} is a folder; expected the name of a file")
    if not path.parent.is_dir():
        raise UsageError(f"{option} {path}: there is no folder {path.parent}. Create it first.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise UsageError(f"{option} {path} may not be written. Choose another place.")
    if option == "--save" and path.is_file():
        with path.open("rb") as file:
            start = file.read(len(MAGIC))
        if not MAGIC.startswith(start):
            raise UsageError(
                f"--save {path} would replace a file that is not a saved model. "
                "Name another file, or delete it first."
            )


def _check_sources(settings: Settings) -> None:
    if not settings.sources:
        raise UsageError("no source was given; expected files, - or kafka://host:port/topic")
    for source in *settings.sources, *settings.labels, *settings.redrive:
        if values.is_url(source) and not is_topic(source):
            # Not shown, as it may hold a password.
            raise UsageError("a source is a URL; expected a file, - or kafka://host:port/topic")
    if reads_topics(settings) and not all(map(is_topic, settings.sources)):
        raise UsageError(
            "one run reads either files or topics. Run on the files with --save, "
            "and then on the topics with --init."
        )
    if settings.start == FROM_INIT and not settings.init:
        raise UsageError("--start init goes on where a saved model stopped; give --init MODEL")
    if not reads_topics(settings) and settings.start not in ("earliest", FROM_INIT):
        raise UsageError("--start is for topics; a file is read from its first line")
    if not reads_topics(settings) and settings.partitions is not None:
        raise UsageError("--partitions is for topics; give each run its own files instead")
    if settings.spark_conf and not settings.spark:
        raise UsageError("--spark-conf needs --spark MASTER")


def _check_columns(settings: Settings) -> None:
    if not settings.target:
        raise UsageError("--target is missing; name the column to predict")
    for target in set(settings.target) & {*settings.features, *settings.categorical}:
        raise UsageError(f"{target!r} is both the target and a feature; take it off the features")
    for name in ("half_life", "window", "metric_window", "key_expiry"):
        if isinstance(getattr(settings, name), timedelta) and not settings.time:
            hint = ", such as --time kafka.timestamp" if reads_topics(settings) else ""
            raise UsageError(f"{flag(name)} is a duration, so it needs --time COLUMN{hint}")


def _check_keys(settings: Settings) -> None:
    for name in "max_keys", "key_expiry":
        if getattr(settings, name) and not (settings.key or settings.init):
            raise UsageError(f"{flag(name)} needs --key COLUMN")
    for name in "key", "absorb", "id":
        if getattr(settings, name) in settings.target:
            raise UsageError(f"{getattr(settings, name)!r} is both the target and {flag(name)}")
    if settings.key and settings.absorb:
        raise UsageError("--key fits a model for each value, and --absorb an intercept; give one")
    if settings.cluster and not (settings.absorb or settings.init):
        raise UsageError("--cluster needs --absorb COLUMN; with --key, summary can always cluster")
    if settings.absorb in (*settings.features, *settings.categorical):
        raise UsageError(f"{settings.absorb!r} is absorbed; take it off the features")
    if (settings.key or settings.absorb) and settings.lags:
        raise UsageError("--lags would mix the rows of all the keys; send the lags as features")


def _check_labels(settings: Settings) -> None:
    if settings.labels and not settings.id:
        raise UsageError("--labels SOURCE needs --id COLUMN, which a row and its label share")
    if not settings.labels:
        _check_id_alone(settings)
        return
    for name in "lags", "spark":
        if getattr(settings, name):
            raise UsageError(f"{flag(name)} does not work with --labels; leave one of them out")
    if len(set(map(is_topic, settings.labels))) > 1:
        raise UsageError("--labels takes either files or topics")
    taken = {place for source in settings.sources for place in _places(source) or [source]}
    for source in settings.labels:
        for place in taken.intersection(_places(source) or [source]):
            raise UsageError(f"--labels names {place}, which is also a source of the rows")


def _check_id_alone(settings: Settings) -> None:
    for name in ("spark", "learn_updates") if settings.id else ():
        if getattr(settings, name):
            raise UsageError(
                f"{flag(name)} does not work with --id, which learns each id once; leave one out"
            )
    if settings.id and settings.label_timeout != Settings.label_timeout:
        raise UsageError(
            "--label-timeout needs --labels; --max-pending limits the ids that are kept"
        )


def _check_state(settings: Settings) -> None:
    for name in "standby", "start_over", "keep_checkpoints", "redrive":
        if getattr(settings, name) and not settings.state:
            raise UsageError(f"{flag(name)} needs --state DIR or --state s3://bucket/path")
    if settings.redrive and settings.spark:
        raise UsageError(
            "--redrive does not work with --spark; run once without it on this --state"
        )
    if settings.standby and "-" in (*settings.sources, *settings.labels):
        raise UsageError("--standby cannot share standard input; give it files or topics")


def _check_outputs(settings: Settings) -> None:
    for name in "passthrough", "interval":
        if getattr(settings, name) and not settings.predictions:
            raise UsageError(f"{flag(name)} adds to published predictions; give --predictions DEST")
    sources = *settings.sources, *settings.labels
    taken = {place: "a source" for source in sources for place in _places(source)}
    in_folder = isinstance(settings.state, Path)
    for name in (CURRENT, PREVIOUS, KEPT, *REWINDS) if in_folder else ():
        taken |= dict.fromkeys(_places(f"{settings.state}/{name}"), "a checkpoint")
    outputs = [(flag(name), where) for name in _SINKS for where in getattr(settings, name)]
    if settings.save:
        outputs.append(("--save", str(settings.save)))
    for option, where in outputs:
        if where == "-":
            raise UsageError(f"{option} needs a file or a topic; --json sends snapshots to stdout")
        if "://" in where and not is_topic(where):
            # Not shown, as it may hold a password.
            raise UsageError(f"{option} names a URL; expected a file or kafka://host:port/topic")
        for place in _places(where):
            if place in taken:
                raise UsageError(f"{option} names {place}, which is also {taken[place]}")
            taken[place] = f"the output of {option}"
        if is_topic(where):
            continue
        path = values.path(where)
        if path.parent != settings.state:
            check_writable(option, path)
        suffixes = (".tsv", ".parquet", ".gz") + (() if option == "--predictions" else (".csv",))
        if option != "--save" and path.suffix.lower() in suffixes:
            raise UsageError(f"{option} does not write {path.suffix}; name a .jsonl file")


def _places(address: str) -> list[str]:
    if not is_topic(address):
        path = values.path(address)
        return [] if address == "-" or path.is_char_device() else [str(path.resolve())]
    servers, _, topics = address.rpartition("@")[2].rpartition("/")
    cluster = servers.rpartition("/")[2].replace("localhost", "127.0.0.1")
    return [f"the topic {topic} on {cluster}" for topic in topics.split(",")]
