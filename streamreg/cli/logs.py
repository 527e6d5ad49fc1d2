"""Log lines on stderr, in which users' text can neither start a line nor steer the terminal."""

from __future__ import annotations

import logging
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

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
    def emit(self, record: logging.LogRecord) -> None:
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        message = _URL_WITH_SECRET.sub("//…", record.getMessage()[:_LONGEST_LINE])
        # A closed or full stderr is no reason to stop learning.
        with suppress(OSError):
            # Looked up each time: a live view puts its own stream here, to print above itself.
            sys.stderr.write(f"streamreg: {level}{plain(message)}\n")


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("streamreg"), _Stderr()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: logger.warning("%s", message)
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
