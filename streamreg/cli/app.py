"""The commands and their options. Each loads what it needs only when it is called."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from streamreg.cli.options import with_settings
from streamreg.cli.run_help import RunCommand, show_all
from streamreg.engine.config.settings import FORMAT, OPTIONS, Settings
from streamreg.engine.config.values import named_place

app = typer.Typer(
    help="Exact linear regression on files, pipes and Kafka topics.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_READING = [name for name, about in OPTIONS.items() if about.panel == FORMAT]
_ROLLING_READING = ["rename", "missing_values", "keep_order", *_READING]
_TIMES = ["time_format", "day_first", "month_first"]
_KEY_HELP = "The column of keys, if it is not the one that the model was learned with."

_CHOOSING = ["where", "range", "skip"]
_DAEMON = ["http", "http_token", "name", "log"]
_OWN = ["model", "allow_pickle"]
_OWN_HELP = "Your own model as package.module:name, if the saved one was learned with your code."
Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A saved model, a state folder or the URL of either.")
]
State = Annotated[str, typer.Argument(metavar="STATE", help="The --state of a run.")]


def _switch(name: str, help: str, callback: Callable[..., None] | None = None) -> Any:
    # Without the blank, the help would show <bool> as if the option took a value.
    return typer.Option(name, metavar=" ", help=help, callback=callback)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"streamreg {version('streamreg')}")
        raise typer.Exit


@app.callback()
def streamreg(
    version: Annotated[bool, _switch("--version", "Show the version.", _show_version)] = False,
) -> None:
    pass


@app.command()
@with_settings(["json", "every", "metric_window", "model", "half_life", "save", *_DAEMON])
def demo(
    settings: Settings,
    rows: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="End after so many rows, at full speed.")
    ] = None,
) -> None:
    """Learn a made-up stream of taxi fares, live, while its prices drift.

    With --model forecast the stream is a town's demand for power.
    """
    from streamreg.cli.run import run_demo

    run_demo(settings, rows)


@app.command(cls=RunCommand)
@with_settings(OPTIONS)
def run(
    settings: Settings,
    help_all: Annotated[bool, _switch("--help-all", "Describe every option.", show_all)] = False,
) -> None:
    """Score each record, then learn it, from files, stdin or Kafka topics."""
    from streamreg.cli.run import run_sources

    run_sources(settings)


@app.command()
@with_settings(
    [*_DAEMON, "key", "time", "rename", *_OWN, *_TIMES],
    http="Where to listen; 127.0.0.1:8765 by default.",
    key="The field of keys, for a model from Python.",
    time="The field of times, for a model from Python.",
    model=_OWN_HELP,
)
def serve(settings: Settings, saved: Model) -> None:
    """Answer /predict and show the dashboard from a model, following its new checkpoints."""
    from streamreg import runner

    with suppress(KeyboardInterrupt):
        runner.serve(named_place("MODEL", saved), settings)


@app.command()
def checkpoints(
    state: State,
    json: Annotated[bool, _switch("--json", "Write JSON Lines, not a table.")] = False,
) -> None:
    """List the checkpoints that a state keeps."""
    from streamreg.cli.checkpoints import list_checkpoints

    list_checkpoints(named_place("STATE", state), json)


@app.command()
def rollback(
    state: State,
    to: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Such as 2027-01-04T09:30:00Z, or 90m for so long ago."),
    ] = None,
    undo: Annotated[bool, _switch("--undo", "Go back to before the last rollback.")] = False,
) -> None:
    """Put a state back as it was, so that the next run reads the later records again."""
    from streamreg.cli import checkpoints

    checkpoints.rollback(named_place("STATE", state), to, undo)


@app.command()
def summary(
    model: Model,
    json: Annotated[bool, _switch("--json", "Write JSON, not a table.")] = False,
    key: Annotated[
        str | None, typer.Option(metavar="VALUE", help="Show this key's model, not the pooled one.")
    ] = None,
    keys: Annotated[bool, _switch("--keys", "List every key's fit, as CSV or JSON Lines.")] = False,
    cov: Annotated[
        str | None,
        typer.Option(
            metavar="auto|classical|robust|cluster",
            help="The standard errors. auto is classical unless the stream contradicts them, and "
            "cluster is by key.",
        ),
    ] = None,
    level: Annotated[
        float | None, typer.Option(metavar="P", help="Of the confidence intervals. Default: 0.95.")
    ] = None,
    sequential: Annotated[
        bool, _switch("--sequential", "Give tests that hold however often you look.")
    ] = False,
) -> None:
    """Show a model's coefficients with their standard errors."""
    from streamreg.cli.summary import show_keys, show_summary

    given = {"cov": cov, "level": level, "sequential": sequential or None}
    options = {name: value for name, value in given.items() if value is not None}
    if keys:
        show_keys(named_place("MODEL", model), json, key, options)
    else:
        show_summary(named_place("MODEL", model), json, key, options)


@app.command()
@with_settings(
    ["key", "time", "rename", "missing", "missing_values", *_OWN, *_READING],
    key=_KEY_HELP,
    model=_OWN_HELP,
)
def predict(
    settings: Settings,
    saved: Model,
    files: Annotated[
        list[str] | None, typer.Argument(metavar="FILE", help="The rows; stdin by default.")
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(metavar="LEVEL", help="Add a prediction interval, such as 0.95."),
    ] = None,
    json: Annotated[bool, _switch("--json", "Write JSON Lines, not CSV.")] = False,
) -> None:
    """Write a prediction for each row of some files, and learn nothing."""
    from streamreg.cli.predict import predict_files

    predict_files(settings, named_place("MODEL", saved), files or ["-"], interval, json)


@app.command()
@with_settings(
    ["target", "time", "key", "rename", "missing_values", *_CHOOSING, *_OWN, *_READING],
    model=_OWN_HELP,
    target="The target's column, for a model from Python.",
    time="The time of each row, to plot the residuals against.",
    key=_KEY_HELP,
)
def report(
    settings: Settings,
    saved: Model,
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE...]", help="Labelled rows to score the model on."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.html", help="Where to write the page.")
    ] = Path("report.html"),
) -> None:
    """Write what is wrong with a fit, its tables and its plots as one HTML page."""
    from streamreg.cli.report import write_report

    write_report(settings, named_place("MODEL", saved), files or [], output)


@app.command()
@with_settings(
    ["target", "features", "key", "window", "half_life", "time", "weight", *_ROLLING_READING],
    target="The column to predict.",
    features="Numeric columns to learn from; by default those that have no other role.",
    key="The same as --by, for one column.",
    time="The time of each row, which must not fall within a key. Date,Hour joins two.",
)
def rolling(
    settings: Settings,
    files: Annotated[
        list[str] | None, typer.Argument(metavar="FILE", help="The rows; stdin by default.")
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Fit each value of these columns apart from the others."),
    ] = None,
    min_rows: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Show a fit from N rows on, not from a full window."),
    ] = None,
    stats: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Add any of stderr, r2, prediction and residual."),
    ] = None,
    json: Annotated[bool, _switch("--json", "Write JSON Lines, not CSV.")] = False,
) -> None:
    """Write the coefficients after each row of some files."""
    from streamreg.cli.rolling import roll_files

    roll_files(settings, files or ["-"], by or [], min_rows, stats or [], json)


@app.command()
def merge(
    models: Annotated[
        list[str], typer.Argument(metavar="MODEL", help="Saved models, state folders or URLs.")
    ],
    save: Annotated[
        Path, typer.Option("--save", "-o", metavar="FILE", help="Where to write the result.")
    ],
) -> None:
    """Join models of separate streams into the model of all their rows."""
    from streamreg.cli.merge import merge_saved

    merge_saved([named_place("MODEL", model) for model in models], save)


@app.command()
@with_settings([*_READING, "client", "kafka_config"])
def replay(
    settings: Settings,
    places: Annotated[
        list[str],
        typer.Argument(metavar="FILE... URL", help="Files, and then kafka://host:port/topic."),
    ],
    rate: Annotated[
        float | None, typer.Option(min=0.001, metavar="N", help="Rows a second; no limit if unset.")
    ] = None,
) -> None:
    """Send the rows of some files to a topic, as JSON."""
    from streamreg.cli.replay import replay_files

    replay_files(settings, places[:-1], places[-1], rate)
