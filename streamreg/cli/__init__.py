"""The `streamreg` command."""

from __future__ import annotations

import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from typing import Any

import typer

from streamreg.errors import StreamregError, UsageError
from streamreg.logs import logging_to_stderr

log = logging.getLogger("streamreg")

_KEPT_BLOCK_BYTES = 12 << 20

# Newer versions of Typer hold their own copy of Click, and export only this subclass in all.
_ClickException: Any = {c.__name__: c for c in typer.BadParameter.__mro__}["ClickException"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The result is 0 when done or stopped, 2 for wrong usage, 1 for a failure."""
    if arguments is None:
        arguments = sys.argv[1:]
        # The process is ours. The collector would spend a third of a short run on walking the
        # imported modules, as they load and again at exit.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        # glibc keeps up to twice the largest block that was freed (see M_MMAP_THRESHOLD in
        # mallopt(3)). Or each chunk's buffers would go back to the system, and be paged in again.
        bytes(_KEPT_BLOCK_BYTES)
    from streamreg.cli.app import app

    # So that an error in the options is in that style too.
    with logging_to_stderr(os.environ.get("STREAMREG_LOG")):
        try:
            code = app(args=arguments or ["--help"], prog_name="streamreg", standalone_mode=False)
            sys.stdout.flush()
        except _ClickException as error:
            log.error("%s", error.format_message())
            return int(error.exit_code)
        except StreamregError as error:
            log.error("%s", error)
            return 2 if isinstance(error, UsageError) else 1
        except BrokenPipeError:
            # The reader has what it wanted. Python would complain as it flushes stdout at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        except OSError as error:
            log.error("%s", f"{error.filename}: {error.strerror}" if error.filename else error)
            return 1
        except Exception as error:
            if os.environ.get("STREAMREG_TRACEBACK"):
                raise
            log.error(
                "unexpected %s: %s. Please report it; STREAMREG_TRACEBACK=1 shows where it arose.",
                type(error).__name__,
                error,
            )
            return 1
    return code or 0
