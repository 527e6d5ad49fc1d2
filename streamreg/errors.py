"""Failures that a user can mend. Each message names the cause and the cure."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice


class StreamregError(Exception):
    """A failure that the command line reports in one line, with exit code 1."""


class UsageError(StreamregError, ValueError):
    """A setting that is wrong, or does not fit the data. The command line exits with code 2."""


class Gap(StreamregError):
    """Records of a topic that were read, or were due to be, are gone."""


@contextmanager
def as_usage_error(context: str = "") -> Iterator[None]:
    """A model's `ValueError` here means that the user's settings are wrong."""
    try:
        yield
    except ValueError as error:
        raise UsageError(f"{context}{error}") from error


def no_such_column(owner: str, name: object, columns: Iterable[object]) -> UsageError:
    """The error for a name that `owner` lacks, with the nearest name that it has."""
    known = [str(column) for column in columns]
    problem = f"{owner} has no column {name!r}. {did_you_mean(str(name), known)}".rstrip()
    return UsageError(f"{problem} Columns: {listed(known)}")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    import difflib

    return "".join(f"Did you mean {near!r}?" for near in difflib.get_close_matches(name, known, 1))


def listed(names: Collection[str], most: int = 50) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(islice(names, most)) + more


def require_hooks(library: str, owner: object, *names: str) -> None:
    """Stops unless `owner` has these private names, since overriding one that is gone is silent."""
    if missing := [name for name in names if not hasattr(owner, name)]:
        raise StreamregError(
            f"the installed {library} lacks {', '.join(missing)}, which streamreg relies on. "
            "Install the version that is named in streamreg's requirements.lock"
        )


class ConvergenceWarning(RuntimeWarning):
    """An iterative solver stopped short of its tolerance."""


class MissingExtra(StreamregError, ImportError):
    """An optional library is not installed. The message gives the command that installs it."""
