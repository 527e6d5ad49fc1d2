"""A run resumes from a checkpoint with a changed body, or stops with one line of error."""

import io
import shutil
import warnings
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from fuzz.choices import Choices
from fuzz.damage import write_damaged
from streamreg.cli import app, main, run  # noqa: F401  (imported now, to be instrumented)

ROWS, STATE = Path("rows.csv"), Path("state")
RUNS = [["--features", "a,zone", "--time", "t"], ["--features", "a", "--key", "zone"]]


def command(*arguments: str) -> int:
    out, err = io.TextIOWrapper(io.BytesIO()), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), warnings.catch_warnings(action="ignore"):
        code = main(arguments)
    assert code == 0 or "streamreg: error: " in err.getvalue()
    assert "Traceback" not in err.getvalue(), err.getvalue()
    return code


def learn(rows: int, options: list[str]) -> int:
    lines = [f"{i % 7},{'NS'[i % 2]},{1_700_000_000 + i},{i % 5}\n" for i in range(rows)]
    ROWS.write_text("a,zone,t,y\n" + "".join(lines))
    return command("run", str(ROWS), "--target", "y", "--json", "--state", str(STATE), *options)


def checkpoint(options: list[str]) -> bytes:
    shutil.rmtree(STATE, ignore_errors=True)
    assert learn(40, options) == 0
    return (STATE / "checkpoint").read_bytes()


FILES = [(options, checkpoint(options)) for options in RUNS]


def check(data: bytes) -> None:
    choose = Choices(data)
    options, sound = choose.pick(*FILES)
    (STATE / "checkpoint.previous").unlink(missing_ok=True)
    write_damaged(STATE / "checkpoint", sound, choose)
    learn(50, options)
