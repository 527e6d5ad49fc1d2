"""How records are encoded."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from streamreg.errors import UsageError

FORMATS = ("auto", "json", "avro", "protobuf", "csv")
BINARY = ("avro", "protobuf")


@dataclass(frozen=True, kw_only=True)
class FormatOptions:
    """The defaults read JSON: plain, wrapped by Kafka Connect, from Debezium or framed."""

    format: str = "auto"
    """`auto` means CSV if `columns` is given, and otherwise JSON or what the registry says."""
    columns: tuple[str, ...] = ()
    """The names of a CSV line's values, in order."""
    delimiter: str = ","
    updates: bool = False
    """Learn the new state in each of Debezium's updates as one more row."""
    time_format: str | None = None
    """A `strptime` pattern, or the unit of a time given as a number."""
    day_first: bool | None = None
    dates_ahead: Callable[[str], Sequence[str]] | None = None
    """Only a file has this: a field's dates from later on, which show whether days come first."""
    registry: str | None = field(default=None, repr=False)
    """The schema registry's URL, which may hold a user name and password."""
    registry_auth: str | None = field(default=None, repr=False)
    """`user:password`, for basic authentication."""
    registry_ca: str | None = None
    """A PEM file of the authorities to trust, in place of the system's."""
    registry_timeout: float = 3.0

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise UsageError(f"Unknown format {self.format!r}. Use one of: {', '.join(FORMATS)}")
        if self.format in BINARY and not self.registry:
            raise UsageError(
                f"{self.format.title()} records hold only their schema's id. "
                "Give the registry's URL"
            )
        if self.format == "csv" and not self.columns:
            raise UsageError("CSV records have no header. Name their columns, in order")
        if self.columns and self.format not in ("auto", "csv"):
            raise UsageError(f"Only CSV records take column names, and the format is {self.format}")
        if isinstance(self.columns, str) or len(set(self.columns)) < len(self.columns):
            raise UsageError(f"Columns must be a list of distinct names, not {self.columns!r}")
        if len(self.delimiter) != 1 or self.delimiter in '"\r\n':
            raise UsageError(f"The delimiter is {self.delimiter!r}; use one character, such as ';'")
        if not self.registry_timeout > 0:
            raise UsageError(f"The registry timeout is {self.registry_timeout}; it must be over 0")
