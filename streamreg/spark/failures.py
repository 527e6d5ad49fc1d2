"""Spark's failures as one line that names the cause."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from streamreg.errors import StreamregError, UsageError

# Spark hands back a task's exception only as the text of its traceback.
_OURS = re.compile(r"^streamreg\.[\w.]+\.(\w+): (.*)$", re.M)
_NOT_INSTALLED = re.compile(r"No module named '([\w.]+)'")
_CAUSE = re.compile(r"^(?:Caused by: )?[\w.$]+(?:Exception|Error): (.+)$", re.M)


class TaskFailed(StreamregError):
    """Spark gave up on a job. `kind` is the class name of the task's error, if it was ours."""

    def __init__(self, message: str, kind: str | None = None) -> None:
        super().__init__(message)
        self.kind = kind


@contextmanager
def explained() -> Iterator[None]:
    """Raise a `StreamregError` in place of Spark's pages of traceback."""
    from py4j.protocol import Py4JError, Py4JJavaError
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        raise explanation(str(error)) from error
    except (Py4JError, ConnectionError) as error:
        raise StreamregError(
            "Spark's JVM has gone. If it ran out of memory, raise spark.driver.memory"
        ) from error


def explanation(trace: str) -> StreamregError:
    if ours := _OURS.findall(trace):
        kind, message = ours[-1]
        return UsageError(message) if kind == "UsageError" else TaskFailed(message, kind)
    if missing := _NOT_INSTALLED.search(trace):
        return TaskFailed(
            f"the executors' Python has no module {missing[1]!r}. Install streamreg[spark] on "
            "each of them, and name that Python in PYSPARK_PYTHON"
        )
    causes = _CAUSE.findall(trace)
    cause = causes[-1] if causes else trace.strip().partition("\n")[0]
    return TaskFailed(f"Spark failed: {cause}")
