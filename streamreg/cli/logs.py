"""Log lines on stderr, in which users' text can neither start a line nor steer the terminal."""

from __future__ import annotations

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_LONGEST_LINE = 2000


def plain(text: object) -> str:
    r"""`text` with its control characters spelled out.

    >>> print(plain("a\x1b[2J\nb"))
    a\x1b[2J\nb
    """
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        # A closed or full stderr is no reason to stop learning.
        with suppress(OSError):
            # Looked up each time: a live view puts its own stream here, to print above itself.
            sys.stderr.write(f"streamreg: {level}{plain(record.getMessage()[:_LONGEST_LINE])}\n")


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
