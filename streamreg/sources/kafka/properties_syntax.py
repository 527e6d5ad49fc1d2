"""The lines of a properties file, as `java.util.Properties` reads them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from streamreg.errors import UsageError

_MAX_FILE_BYTES = 1 << 20
_BLANKS = " \t\f"
_ENTRY = re.compile(r"((?:\\.|[^\\=: \t\f])*+)[ \t\f]*+[=:]?[ \t\f]*+(.*)")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")


def read_text(path: str | os.PathLike[str]) -> str:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read the file: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError("the file is not UTF-8 text; expected properties") from None
    if len(text) > _MAX_FILE_BYTES:
        raise UsageError("the file is over 1 MiB; expected properties")
    return text


def entries(text: str, escapes: bool = True) -> Iterator[tuple[int, str, str]]:
    """Each entry's line number, name and value. A name that stands alone has an empty value."""
    lines = enumerate(text.split("\n"), start=1)
    for number, line in lines:
        pieces = [line.lstrip(_BLANKS)]
        if pieces[0] in ("", "\\") or pieces[0][0] in "#!":
            continue
        while escapes and (len(pieces[-1]) - len(pieces[-1].rstrip("\\"))) % 2:
            pieces[-1:] = pieces[-1][:-1], next(lines, (0, ""))[1].lstrip(_BLANKS)
        name, value = _ENTRY.findall("".join(pieces))[0]
        if escapes:
            name, value = unescape(name), unescape(value)
        if "\0" in value:
            raise UsageError(f"line {number} holds a NUL character; expected text")
        yield number, name, value


def unescape(text: str) -> str:
    def meaning(escape: re.Match[str]) -> str:
        if len(escape[1]) > 1:
            return chr(int(escape[1][1:], 16))
        return {"n": "\n", "r": "\r", "t": "\t", "f": "\f"}.get(escape[1], escape[1])

    # Java's escapes are UTF-16 units, two of which may make one character.
    return _ESCAPE.sub(meaning, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
