"""Variables such as `${env:NAME}`, filled in as the config providers of Java's client do."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from streamreg.errors import UsageError
from streamreg.sources.kafka.properties_syntax import entries, read_text

PACKAGE = "org.apache.kafka.common.config.provider."
_VARIABLE = re.compile(r"\$\{([^}:$]*+):(?:([^}:]*+):)?([^}]*+)\}")


def filled(value: str, settings: Mapping[str, str]) -> str:
    """A variable whose provider `settings` do not declare is ordinary text, as it is in Java."""
    return _VARIABLE.sub(partial(_look_up, settings), value)


def _look_up(settings: Mapping[str, str], variable: re.Match[str]) -> str:
    provider, path, key = variable.groups("")
    if provider not in _listed(settings.get("config.providers", "")):
        return variable[0]
    own = f"config.providers.{provider}"
    kind = settings.get(f"{own}.class", "").removeprefix(PACKAGE)
    if kind == "EnvVarConfigProvider":
        found = _from_environment(path, key, settings.get(f"{own}.param.allowlist.pattern", ".*"))
    elif kind == "FileConfigProvider":
        text = _allowed_text(Path(path), settings.get(f"{own}.param.allowed.paths"))
        found = {name: value for _, name, value in entries(text)}.get(key)
    elif kind == "DirectoryConfigProvider":
        file = Path(path, Path(key).name)
        found = _allowed_text(file, settings.get(f"{own}.param.allowed.paths"))
    else:
        raise UsageError(
            f"{own}.class is not EnvVarConfigProvider, FileConfigProvider or "
            f"DirectoryConfigProvider, each after {PACKAGE}"
        )
    # Elsewhere ${env:NAME:text} gives a default, so the last part may be a password.
    shown = f"${{{provider}:{path + ':…' if path else key}}}"
    if found is None:
        raise UsageError(f"{shown} has no value, or is not allowed; set it")
    if "\0" in found:
        raise UsageError(f"{shown} holds a NUL character; expected text")
    return found


def _from_environment(path: str, name: str, allowed: str) -> str | None:
    try:
        return os.environ.get(name) if not path and re.fullmatch(allowed, name) else None
    except re.error:
        raise UsageError("allowlist.pattern is not a regular expression") from None


def _allowed_text(file: Path, allowed: str | None) -> str:
    if allowed and not any(
        file.resolve().is_relative_to(Path(p).resolve()) for p in _listed(allowed)
    ):
        raise UsageError(f"{file} is outside the provider's allowed.paths")
    try:
        return read_text(file)
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None


def _listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
