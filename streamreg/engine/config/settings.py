"""Every setting of a run, defined once.

A field of `Settings` is an option, a key in a TOML file and a STREAMREG_* variable.
"""

from __future__ import annotations

import csv
import os
import shlex
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

from streamreg.calendars import check_country, check_timezone
from streamreg.engine.config import values
from streamreg.engine.config.values import (
    Span,
    one_of,
    path,
    penalty,
    positive,
    span,
    whole,
)
from streamreg.errors import UsageError, did_you_mean
from streamreg.formula import rejoined
from streamreg.join import DEFAULT_MAX_PENDING
from streamreg.sources.missing import parse_missing_value
from streamreg.sources.selection import Condition, Range, Skip
from streamreg.spans import duration

DATA, MODEL, OUTPUT, STATE = "Columns", "Model", "Output", "State"
FORMAT, KAFKA, SCALE, LABELS = "Reading", "Kafka", "Scaling out", "Late labels"
RECORDS = "Choosing records"
FROM_INIT = "init"
"""The --start that is where the model of --init stopped."""
_MAY_HOLD_PASSWORDS = ("USER:PASSWORD", "TOKEN", "URL", "SOURCE", "DEST", "NAME=VALUE")


@dataclass(frozen=True)
class Option:
    panel: str
    metavar: str
    """Empty for a switch, which takes no value."""
    help: str
    parse: Callable[[str], Any]
    default: Any
    many: Literal["commas", "words"] | None
    """What parts several values in one text. Such an option can also be repeated."""


def option(
    panel: str,
    metavar: str,
    help: str,
    parse: Callable[[str], Any] = values.words,
    default: Any = None,
    many: Literal["commas", "words"] | None = None,
) -> Any:
    if not metavar:
        parse, default = values.switch, False
    default = () if many else default
    about = Option(panel, metavar, help, parse, default, many)
    return field(default=default, metadata={"option": about})


# ruff: noqa: RUF009
# fmt: off
@dataclass(frozen=True, repr=False)  # no repr, because some settings are secrets
class Settings:
    sources: tuple[str, ...] = option(
        DATA, "SOURCE", "Files (csv, tsv, jsonl, parquet, gz), - or kafka://host:port/topic.",
        many="words")
    target: tuple[str, ...] = option(
        DATA, "COLUMN", "The column to predict, its log(COLUMN), or several.", many="commas")
    features: tuple[str, ...] = option(
        DATA, "A,B", "Columns to learn from, and terms such as log(km), km*zone, spline(temp), "
        "hour(ts) and lag(y,24). Text becomes one-hot. Files default to the numeric "
        "columns that have no other role.", many="commas")
    categorical: tuple[str, ...] = option(
        DATA, "A,B", "Features whose numbers are codes, and become one-hot.", many="commas")
    weight: str | None = option(DATA, "COLUMN", "The weight of each row.")
    time: str | None = option(
        DATA, "COLUMN", "The time of each row, for spans that are durations. Date,Hour joins two.")
    timezone: str | None = option(
        DATA, "ZONE", "The zone whose clock calendar terms read, such as Europe/Paris; UTC by "
        "default.", check_timezone)
    holidays: str | None = option(
        DATA, "COUNTRY", "Whose public holidays count, such as US or US-CA.", check_country)
    key: str | None = option(
        DATA, "COLUMN", "Fit one model for each value of this column, or of kafka.key.")
    absorb: str | None = option(
        DATA, "COLUMN", "Fit an intercept for each value of this column, or of kafka.key, with "
        "slopes that they share.")
    rename: tuple[tuple[str, str], ...] = option(
        DATA, "OLD=NEW", "Read a field that the source has renamed under its old name.",
        values.renaming, many="commas")
    missing_values: tuple[str, ...] = option(
        DATA, "A,B|none", "Numbers that stand for no value, such as -999 or temp=0; none says that "
        "numbers which look like such codes are real.", parse_missing_value, many="commas")
    wild: str | None = option(
        DATA, "reject|learn", "What becomes of a value a thousand spreads from the rest. By "
        "default topics reject it, and files learn it.", one_of("reject", "learn"))
    keep_order: bool = option(DATA, "", "Learn the rows of files even if the newest are first.")

    range: tuple[Range, ...] = option(
        RECORDS, "COLUMN=LOW:HIGH", "Reject the records whose value lies outside, as in km=0:500.",
        Range.parse, many="commas")
    where: tuple[Condition, ...] = option(
        RECORDS, "COLUMN=VALUE", "Learn only the records that have this value; != leaves them out.",
        Condition.parse, many="words")
    skip: tuple[Skip, ...] = option(
        RECORDS, "PLACE", "Pass over TOPIC/PARTITION@OFFSET or FILE@LINE, or a span such as "
        "rides/0@17-40.", Skip.parse, many="commas")
    redrive: tuple[str, ...] = option(
        RECORDS, "SOURCE", "Dead letters to read again first, from a file or a topic. Each record "
        "counts once.", many="words")

    model: str | None = option(
        MODEL, "NAME",
        "ols (exact, the default), lms (gradient descent), adaptive (tunes itself to drift), "
        "forecast (a time series), or your own as package.module:name.", values.model)
    horizon: Span | None = option(
        MODEL, "SPAN", "How far --model forecast looks ahead, in steps (24, the default) or in "
        "time (24h).", span)
    l1: float | str | None = option(MODEL, "X|auto", "Lasso penalty.", penalty)
    l2: float | str | None = option(MODEL, "X|auto", "Ridge penalty.", penalty)
    standardize: bool = option(MODEL, "", "Penalise coefficients as if on features of variance 1.")
    missing: str | None = option(
        MODEL, "raise|skip|impute",
        "A record that lacks a value is rejected and counted (skip), stops the run (raise), or is "
        "also predicted from the features that it has (impute).", one_of("raise", "skip", "impute"))
    solver: str | None = option(
        MODEL, "qr|svd|cg|gmres", "How to solve; qr by default.",
        one_of("qr", "svd", "cg", "gmres"))
    half_life: Span | None = option(
        MODEL, "SPAN", "Halve the weight of a row after so many rows (500) or so long (15m).", span)
    window: Span | None = option(MODEL, "SPAN", "Fit only the latest rows (500 or 15m).", span)
    huber: float | None = option(
        MODEL, "K", "Give less weight to errors past K robust deviations; 1.345 is usual.",
        positive)
    no_intercept: bool = option(MODEL, "", "Fit through the origin.")
    learning_rate: float | None = option(MODEL, "X", "The step size of lms.", positive)
    # After the options that are read by the function of this name, which it hides.
    positive: bool = option(MODEL, "", "Keep every coefficient but the intercept at 0 or above.")
    poly: int | None = option(
        MODEL, "DEGREE", "Add powers and interactions up to this degree.", whole(1, 20))
    lags: int | None = option(
        MODEL, "N", "Add each numeric feature's values in the N rows before.", whole(1, 1000))
    max_categories: int | None = option(
        MODEL, "N", "Categories to keep for each text column; later ones share column=<other>.",
        whole(1))

    max_keys: int | None = option(
        MODEL, "N", "Keys to keep a model for, 1,000,000 by default; the rows of others train only "
        "the pooled model.", whole(1))
    cluster: bool = option(
        MODEL, "", "With --absorb, keep what clustered errors need even past 32 MiB.")
    key_expiry: Span | None = option(
        MODEL, "SPAN", "Forget a key after so many rows, or so long, without one of its own.", span)

    labels: tuple[str, ...] = option(
        LABELS, "SOURCE", "Files or topics whose records bring the target later.", many="words")
    id: str | Literal[False] | None = option(
        LABELS, "COLUMN|none", "What a row and its label have in common. Without --labels, each id "
        "is learned once; change events default to their key.", values.column_or_none)
    label_timeout: timedelta = option(
        LABELS, "DURATION", "How long a row waits for its label, or a label for its row.", duration,
        timedelta(days=7))
    max_pending: int = option(
        LABELS, "N", "How many rows may wait, and how many labels; how many ids are remembered.",
        whole(1), DEFAULT_MAX_PENDING)

    name: str | None = option(
        OUTPUT, "NAME", "What snapshots, metrics and predictions call this model; its target by "
        "default. With --state, the consumer group is streamreg-NAME.", values.run_name)
    json: bool = option(OUTPUT, "", "Write one snapshot a line to stdout.")
    log: str | None = option(
        OUTPUT, "text|json", "The style of log lines.", one_of("text", "json"))
    every: timedelta = option(
        OUTPUT, "DURATION", "The time between snapshots.", duration, timedelta(seconds=5))
    metric_window: Span = option(OUTPUT, "SPAN", "The span of the rolling scores.", span, 1000)
    warmup: int | None = option(
        OUTPUT, "ROWS", "Rows to learn before scoring; by default 3 a coefficient, at least 20.",
        whole(0))
    snapshots: tuple[str, ...] = option(
        OUTPUT, "DEST", "Append snapshots to a JSON Lines file or a topic.", many="words")
    predictions: tuple[str, ...] = option(
        OUTPUT, "DEST", "Append each record's prediction to a file (.csv or JSON Lines) or topic.",
        many="words")
    passthrough: tuple[str, ...] = option(
        OUTPUT, "A,B", "Fields to copy from each record to its prediction.", many="commas")
    interval: float | None = option(
        OUTPUT, "LEVEL", "Give each prediction an interval, such as 0.95.", values.level)
    dead_letters: tuple[str, ...] = option(
        OUTPUT, "DEST", "Append rejected records to a JSON Lines file or a topic.", many="words")
    http: values.Address | Literal[False] | None = option(
        OUTPUT, "[HOST:]PORT", "Serve the dashboard, /metrics, /snapshot, /predict and probes; "
        "on loopback unless HOST is given.", values.address)
    http_token: str | None = option(
        OUTPUT, "TOKEN", "The secret that requests must bring; needed off loopback. Prefer the "
        "variable to the option.", values.token)

    state: values.Place | None = option(
        STATE, "DIR|URL", "Keep checkpoints in this folder or at s3://bucket/path, and resume from "
        "them.", values.place)
    standby: bool = option(
        STATE, "", "While another process uses --state, serve its checkpoints, and then take over.")
    start_over: bool = option(
        STATE, "", "Begin a new model although the state that this --name had is gone.")
    keep_checkpoints: int | None = option(
        STATE, "SIZE", "The room for older checkpoints, to roll back to; 1GB by default.",
        values.size)
    checkpoint_every: timedelta = option(
        STATE, "DURATION", "The time between checkpoints.", duration, timedelta(seconds=5))
    save: Path | None = option(STATE, "FILE", "Write the model here at the end.", path)
    sample: int | None = option(
        STATE, "ROWS", "Random rows to keep for `streamreg report`. By default checkpoints keep "
        "2000, and --save none.", whole(0, 100_000))
    allow_pickle: bool = option(
        STATE, "", "Save and open one of river's models as a pickle, which can run any code.")
    init: values.Place | None = option(
        STATE, "FILE", "Start from a saved model, a state folder or its URL.", values.place)

    format: str = option(
        FORMAT, "NAME", "csv, jsonl or parquet for files; json, avro, protobuf or csv for topics.",
        one_of("auto", "csv", "tsv", "json", "jsonl", "parquet", "avro", "protobuf"), "auto")
    encoding: str = option(FORMAT, "NAME", "The encoding of text files.", default="utf-8")
    delimiter: str | None = option(FORMAT, "CHAR", "What parts CSV fields.", values.character)
    decimal: str | None = option(FORMAT, ".|,", "The decimal mark of a file.", one_of(".", ","))
    header_line: int | None = option(FORMAT, "N", "The line that names the columns.", whole(1))
    columns: tuple[str, ...] = option(
        FORMAT, "A,B", "The names of the columns, for CSV without a header: a file, or a topic's "
        "records.", many="commas")
    time_format: str | None = option(
        FORMAT, "FORMAT", "A strptime pattern, or seconds, ms, us, ns, days, year or excel.")
    day_first: bool = option(FORMAT, "", "Read 01/02/2024 as 1 February.")
    month_first: bool = option(FORMAT, "", "Read 01/02/2024 as January 2.")

    start: str = option(
        KAFKA, "earliest|latest|init|TIME", "Where a new run begins. init, for files too, is where "
        "the model of --init stopped.", default="earliest")
    until_end: bool = option(KAFKA, "", "Stop at the topic's present end, not at a signal.")
    client: str = option(
        KAFKA, "NAME", "kafka-python or confluent; auto takes confluent if it is installed.",
        one_of("auto", "kafka-python", "confluent"), "auto")
    kafka_config: Path | None = option(KAFKA, "FILE", "A client.properties for TLS or SASL.", path)
    accept_gap: bool = option(KAFKA, "", "Go on although records after the checkpoint are gone.")
    learn_updates: bool = option(KAFKA, "", "Learn Debezium's updates as well as its inserts.")
    registry: str | None = option(KAFKA, "URL", "The schema registry of Avro or Protobuf records.")
    registry_auth: str | None = option(
        KAFKA, "USER:PASSWORD", "The registry's login. Prefer the variable to the option.")
    registry_ca: Path | None = option(KAFKA, "FILE", "The CA certificate of the registry.", path)

    partitions: Collection[int] | None = option(
        SCALE, "0-3|K/N", "Read only these partitions, or the Kth of N shares; `merge` joins the "
        "models.", values.share)
    spark: str | None = option(
        SCALE, "MASTER", "Learn on Apache Spark, such as local[4] or spark://host:7077.")
    spark_conf: tuple[tuple[str, str], ...] = option(
        SCALE, "NAME=VALUE", "A property of the Spark application.", values.assignment,
        many="words")
    spark_batch: int = option(
        SCALE, "RECORDS", "The most records of a topic in one micro-batch.", whole(1), 1_000_000)

    own_model: Any = None
    """The user's model itself, which is no option."""

    @property
    def model_name(self) -> str:
        return self.name or ",".join(self.target)
# fmt: on


OPTIONS: dict[str, Option] = {
    entry.name: entry.metadata["option"] for entry in fields(Settings) if entry.metadata
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def variable(name: str) -> str:
    return "STREAMREG_" + name.upper()


def gather(typed: Mapping[str, Any], config: Path | None = None) -> Settings:
    """The settings named in `typed`: as typed, else from the environment, else from `config`.

    `typed` holds a text, a list of texts or a Python value for each, or None if it is not given.
    """
    stored = _read_config(config) if config else {}
    chosen = {}
    for name, value in typed.items():
        about = OPTIONS[name]
        if value is not None and (value := _as_typed(name, value)) is not None:
            chosen[name] = _parse(about, flag(name), value)
        elif text := os.environ.get(variable(name)):
            chosen[name] = _parse(about, variable(name), text)
        elif name in stored:
            chosen[name] = _parse(about, f"{name} in {config}", stored[name])
    return Settings(**chosen)


def _as_typed(name: str, value: Any) -> Any:
    """A Python value as the text, or the list of texts, that stands for it."""
    many = OPTIONS[name].many
    if isinstance(value, Mapping):
        value = [f"{key}={text}" for key, item in value.items() for text in _as_texts(name, item)]
    if value is False and name in ("http", "id"):
        return "off" if name == "http" else "none"
    if name == "http":
        return str(values.Address(*value) if isinstance(value, tuple) else value)
    if name == "huber" and isinstance(value, bool):
        return 1.345 if value else None
    if isinstance(value, Iterable) and not isinstance(value, str):
        items = [values.as_text(item) for item in value]
        return items if many or name not in ("time", "partitions") else ",".join(items)
    # One path is one item, even with a space in it.
    return [values.as_text(value)] if many == "words" else values.as_text(value)


def _as_texts(name: str, item: Any) -> list[str]:
    """What a mapping has for one key: the two ends of a range, several values, or one."""
    if isinstance(item, str) or not isinstance(item, Iterable):
        return ["" if item is None and name == "where" else values.as_text(item)]
    texts = ["" if each is None else values.as_text(each) for each in item]
    return [":".join(texts)] if name == "range" else texts


def split_lists(name: str, texts: list[str]) -> list[str]:
    """The items of an option that was repeated, and may list several each time."""
    about = OPTIONS[name]
    if about.many != "commas":
        return texts
    return [item for text in texts for item in _items(about, text)]


def _items(about: Option, text: str) -> list[str]:
    if about.many == "words":
        return shlex.split(text)
    items = next(csv.reader([text], skipinitialspace=True))
    return [item.strip() for item in rejoined(items)] or [""]


def _parse(about: Option, origin: str, value: object) -> Any:
    try:
        if about.many and isinstance(value, str):
            value = _items(about, value)
        if about.many and isinstance(value, list):
            return tuple(dict.fromkeys(about.parse(str(item)) for item in value))
        if isinstance(value, list | dict) or about.many:
            raise ValueError("a list" if about.many else "a single value")
        return about.parse(str(value))
    except (ValueError, csv.Error) as error:
        secret = values.is_url(str(value)) or about.metavar in _MAY_HOLD_PASSWORDS
        shown = "wrong" if secret else repr(values.spelled(value) if value != "" else "")
        raise UsageError(f"{origin} is {shown}; expected {error}") from None


def _read_config(config: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(config.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read --config {config}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{config} is not valid TOML: {error}") from None
    stored = {key.replace("-", "_"): value for key, value in table.items()}
    for key in stored.keys() - OPTIONS.keys():
        hint = did_you_mean(key, OPTIONS) or "See `streamreg run --help`."
        raise UsageError(f"{config} has the unknown key {key!r}. {hint}")
    # One path is one item, even with a space in it.
    return {
        key: [value] if OPTIONS[key].many == "words" and isinstance(value, str) else value
        for key, value in stored.items()
    }
