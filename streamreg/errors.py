"""Failures that a user can mend. Each message names the cause and the cure."""

from __future__ import annotations

from collections.abc import Iterable


class StreamregError(Exception):
    """A failure that the command line reports in one line, with exit code 1."""


class UsageError(StreamregError, ValueError):
    """A setting that is wrong, or does not fit the data. The command line exits with code 2."""


class Gap(StreamregError):
    """Records of a topic that were read, or were due to be, are gone."""


def no_such_column(owner: str, name: object, columns: Iterable[object]) -> UsageError:
    """The error for a name that `owner` lacks, with the nearest name that it has."""
    import difflib

    known = [str(column) for column in columns]
    nearest = difflib.get_close_matches(str(name), known, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = ", ".join(known[:50]) + (f" and {len(known) - 50} more" if len(known) > 50 else "")
    return UsageError(f"{owner} has no column {name!r}.{hint} Columns: {listed}")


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
