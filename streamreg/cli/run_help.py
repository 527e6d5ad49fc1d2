"""`run --help`: examples and the options that most runs need. `--help-all` describes the rest."""

from __future__ import annotations

import textwrap
from typing import Any

import typer
from typer.core import TyperCommand

from streamreg.engine.config.settings import OPTIONS, flag

_ASKED_FOR_ALL = "streamreg.help_all"
_WIDTH = 80

_EXAMPLES = """\
  Fit a file, and save the model:
    streamreg run rides.csv --target fare --features km,zone --save rides.model

  Follow a topic, resume after any stop, and serve the dashboard and /predict:
    streamreg run kafka://localhost:9092/rides --target fare \\
        --features km,zone --state rides.state --http 8765

  Forecast a day ahead for each shop:
    streamreg run sales.csv --target sold --time ts --key shop \\
        --model forecast --horizon 24h"""

_COMMON = {
    "target": "The column to predict.",
    "features": "The columns to learn from, and terms such as log(km).",
    "model": "ols (exact, the default), adaptive, forecast or lms.",
    "half_life": "Forget old rows gradually, as in 5000 or 7d.",
    "time": "The time of each row.",
    "key": "Fit one model for each value of this column.",
    "save": "Write the model at the end.",
    "state": "Keep checkpoints there, and resume from them.",
    "predictions": "Write each prediction to a file or a topic.",
    "http": "Serve the dashboard, /predict and /metrics.",
}


class RunCommand(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        if ctx.meta.get(_ASKED_FOR_ALL):
            super().format_help(ctx, formatter)
        else:
            formatter.write(_short_help(self.help or ""))


def show_all(context: typer.Context, asked: bool) -> None:
    if asked:
        context.meta[_ASKED_FOR_ALL] = True
        print(context.get_help())
        context.exit()


def _short_help(purpose: str) -> str:
    common = {f"{flag(name)} {OPTIONS[name].metavar}": text for name, text in _COMMON.items()}
    width = max(map(len, common))
    panels: dict[str, list[str]] = {}
    for name, about in OPTIONS.items():
        if name not in (*_COMMON, "sources"):
            panels.setdefault(about.panel, []).append(flag(name))
    others = [
        textwrap.fill(
            " ".join(flags),
            _WIDTH,
            initial_indent=f"  {panel:<12} ",
            subsequent_indent=" " * 15,
            break_on_hyphens=False,
        )
        for panel, flags in panels.items()
    ]
    return "\n".join(
        [
            f"Usage: streamreg run SOURCE... --target COLUMN [OPTIONS]\n\n{purpose}",
            f"\nExamples:\n{_EXAMPLES}",
            "\nThe options that most runs need:",
            *(f"  {usage:<{width}}  {text}" for usage, text in common.items()),
            "\nThe others, which `streamreg run --help-all` describes:",
            *others,
            "\nAny of them may also be set in --config FILE.toml, or by a STREAMREG_* variable.",
        ]
    )
