"""Tells a file's format, and opens the reader for it."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection
from pathlib import Path

from streamreg.errors import UsageError
from streamreg.sources.files.csv.delimited import DelimitedFile
from streamreg.sources.files.options import FileOptions
from streamreg.sources.files.stream import STDIN, Stream
from streamreg.sources.files.table_file import TableFile

log = logging.getLogger("streamreg")

_NOT_READ = {
    b"PK\x03\x04": "a workbook or a zip archive. Save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save it as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Pipe it in: zstdcat FILE | streamreg run -",
    b"\xfd7zXZ": "compressed with xz. Pipe it in: xzcat FILE | streamreg run -",
    b"BZh91AY": "compressed with bzip2. Pipe it in: bzcat FILE | streamreg run -",
    b"ARROW1": "an Arrow file. Save it as Parquet",
}
_BLANK = re.compile(rb"(?:\xef\xbb\xbf)?\s*")
_ARRAY = re.compile(rb"\[\s*\{")


def check_exists(path: str) -> None:
    if path == STDIN:
        return
    if Path(path).is_dir():
        raise UsageError(f"{path} is a folder. Name the files in it, as in {Path(path, '*.csv')}")
    if "://" in path and not Path(path).exists():
        # Only its scheme is shown, as the rest may hold a password.
        raise UsageError(
            f"{path.partition('://')[0]}:// is not a file. Download it first, or pipe it in as -"
        )
    if not Path(path).exists():
        raise UsageError(f"There is no file {path}. Check the path, or pass - for standard input")


def format_of(stream: Stream, options: FileOptions) -> str:
    for magic, what in _NOT_READ.items():
        if stream.magic.startswith(magic):
            raise UsageError(f"{stream.name} is {what}")
    if options.format != "auto":
        return options.format
    suffix = Path(stream.path.lower().removesuffix(".gz")).suffix
    if suffix == ".parquet" or stream.magic.startswith(b"PAR1\x15"):
        return "parquet"
    data, end = stream.lines()
    while (start := _blank_prefix(data)) >= end and not stream.ended:
        data, end = stream.lines(more=True)
    if _ARRAY.match(data, start) or data[start:end].strip() == b"[":
        raise UsageError(
            f"{stream.name} is one JSON array; expected one object on each line. "
            "Convert it with: jq -c '.[]' FILE"
        )
    return "jsonl" if data[start : start + 1] == b"{" or suffix in (".jsonl", ".ndjson") else "csv"


def _blank_prefix(data: bytes) -> int:
    blank = _BLANK.match(data)
    return blank.end() if blank else 0


def open_table(
    stream: Stream, kind: str, wanted: Collection[str], options: FileOptions
) -> TableFile | None:
    """None if the file is blank."""
    if kind == "parquet":
        from streamreg.sources.files.parquet import ParquetFile

        return ParquetFile(stream, options)
    file = DelimitedFile.open(stream, wanted, options)
    if file is None:
        log.warning("%s is empty", stream.name)
    return file
