"""Log lines on stderr, in which users' text can neither start a line nor steer the terminal."""

from __future__ import annotations

import json
import logging
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

_LONGEST_LINE = 2000
# A message may quote a URL that was given in place of a path, which has lost a slash by then.
_URL_WITH_SECRET = re.compile(r"(?<=\w\w:)/\S*[@?]\S+")


def plain(text: object) -> str:
    r"""`text` with its control characters spelled out.

    >>> print(plain("a\x1b[2J\nb"))
    a\x1b[2J\nb
    """
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


class _Stderr(logging.Handler):
    """A terminal gets bare lines. Anything else keeps them for later, so they get their time."""

    as_json = False
    run_name: str | None = None

    def emit(self, record: logging.LogRecord) -> None:
        message = _URL_WITH_SECRET.sub("//…", record.getMessage()[:_LONGEST_LINE])
        moment, level = datetime.fromtimestamp(record.created, UTC), record.levelname.lower()
        time = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        # A closed or full stderr is no reason to stop learning.
        with suppress(OSError):
            # Looked up each time: a live view puts its own stream here, to print above itself.
            stream = sys.stderr
            if self.as_json:
                entry = {"time": time, "level": level, "name": self.run_name, "message": message}
                line = json.dumps(entry | getattr(record, "figures", {}), separators=(",", ":"))
            else:
                label = "" if record.levelno <= logging.INFO else f"{level}: "
                line = f"streamreg: {label}{plain(message)}"
                line = line if stream.isatty() else f"{time} {line}"
            stream.write(f"{line}\n")


def set_log_style(style: str | None, run_name: str | None = None) -> None:
    """For the rest of `logging_to_stderr`. `style` is a value of --log."""
    for handler in logging.getLogger("streamreg").handlers:
        if isinstance(handler, _Stderr):
            handler.as_json, handler.run_name = style == "json", run_name


@contextmanager
def logging_to_stderr(style: str | None, run_name: str | None = None) -> Iterator[None]:
    logger, handler = logging.getLogger("streamreg"), _Stderr()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    set_log_style(style, run_name)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: logger.warning("%s", message)
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
