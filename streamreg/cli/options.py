"""Gives a command the options that `Settings` defines."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import typer

from streamreg.engine.config.settings import OPTIONS, flag, gather, split_lists
from streamreg.engine.config.values import spelled
from streamreg.logs import set_log_style

Command = Callable[..., None]

_CONFIG = typer.Option(
    "--config",
    metavar="FILE.toml",
    envvar="STREAMREG_CONFIG",
    show_envvar=False,
    help="Settings by name, such as half-life = 500. STREAMREG_HALF_LIFE overrides the file, "
    "and an option overrides both.",
)


def with_settings(names: Iterable[str], **helps: str) -> Callable[[Command], Command]:
    """Replace a command's first parameter, a `Settings`, by the options for `names`.

    `helps` describes those that mean something else here than in `run`.
    """
    names = list(names)

    def decorate(command: Command) -> Command:
        def gathering(config: Path | None, **arguments: Any) -> None:
            typed = {name: arguments.pop(name) for name in names}
            typed |= {n: split_lists(n, v) or None for n, v in typed.items() if isinstance(v, list)}
            if "log" in typed:
                first = gather({name: typed[name] for name in ("log", "name")}, config)
                set_log_style(first.log, first.name)
            command(gather(typed, config), **arguments)

        hints = get_type_hints(command, include_extras=True)
        own = list(inspect.signature(command).parameters.values())[1:]
        parameters = [
            *(_keyword(p.name, hints[p.name], p.default) for p in own),
            *(_keyword(name, _annotation(name, helps.get(name))) for name in names),
            _keyword("config", Annotated[Path | None, _CONFIG]),
        ]
        # Typer reads a command's options from its signature.
        gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gathering.__annotations__ = {p.name: p.annotation for p in parameters}
        gathering.__name__, gathering.__doc__ = command.__name__, command.__doc__
        return gathering

    return decorate


def _keyword(name: str, annotation: Any, default: Any = None) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, annotation=annotation, default=default)


def _annotation(name: str, own_help: str | None) -> Any:
    about = OPTIONS[name]
    if name == "sources":
        return Annotated[list[str] | None, typer.Argument(metavar=about.metavar, help=about.help)]
    kind = list[str] if about.many else str if about.metavar else bool
    default = f" Default: {spelled(about.default)}." if about.default else ""
    info = typer.Option(
        flag(name),
        metavar=about.metavar or " ",
        help=own_help or about.help + default,
        show_default=False,
        rich_help_panel=about.panel,
    )
    return Annotated[kind | None, info]
