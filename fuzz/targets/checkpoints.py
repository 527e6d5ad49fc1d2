"""A run on a state whose newest checkpoint is sound, damaged or forged.

From a sound one, or the one before a damaged one, it ends with numpy's fit of every row once. If
both are damaged it is refused. `fuzz.resuming` says what holds for a refusal and for a forgery.
"""

import os
import shutil
from pathlib import Path

import numpy as np

from fuzz.choices import Choices, random_seeds
from fuzz.damage import damaged, write_forged
from fuzz.resuming import check_forged_state, resume
from streamreg.cli import app, predict, run  # noqa: F401  (imported now, to be instrumented)
from streamreg.persist import MAGIC
from tests.oracles import batch_fit
from tests.saved_objects import LABEL_DELAY, ROWS, write_inputs

os.environ["STREAMREG_TRACEBACK"] = "1"
STATE = Path("state")
NEWEST, PREVIOUS = STATE / "checkpoint", STATE / "checkpoint.previous"
STOPS = 40, 70, 100
A, B, Y, SITE = (np.array([row[name] for row in ROWS[:100]]) for name in ("a", "b", "y", "site"))
PLAIN = ["--features", "a,b"]
# The options of each run, and the columns and targets of a batch fit that has its slope of `a`.
RUNS = [
    ([*PLAIN, "--time", "t", "--wild", "reject", "--name", "fuzzed"], [A, B], Y),
    ([*PLAIN, "--key", "site", "--wild", "reject"], [A, B], Y),
    ([*PLAIN, "--absorb", "site"], [A, B, *(site == SITE for site in np.unique(SITE))], Y),
    ([*PLAIN, "--labels", "labels.csv", "--id", "id"], [A, B], Y),
    ([*PLAIN, "--id", "id", "--missing", "impute"], [A, B], Y),
    ([*PLAIN, "--window", "30"], [A[-30:], B[-30:]], Y[-30:]),
    ([*PLAIN, "--range", "b=-99:99", "--where", "zone!=none"], [A, B], Y),
    (["--features", "a,a*b,lag(y,2)"], [A[2:], (A * B)[2:], Y[:-2]], Y[2:]),
    ([*PLAIN, "--model", "forecast", "--time", "t", "--horizon", "2"], None, None),
]
SEEDS = [bytes([k % len(RUNS)]) + seed for k, seed in enumerate(random_seeds(3 * len(RUNS), 20))]


def command(options: list[str]) -> list[str]:
    return ["run", "ids.csv", "--target", "y", "--json", "--state", str(STATE), *options]


def checkpoints(options: list[str]) -> list[bytes]:
    shutil.rmtree(STATE, ignore_errors=True)
    written = []
    for stop in STOPS[:-1]:
        write_inputs(ROWS[:stop], ROWS[: stop - LABEL_DELAY])
        assert resume(STATE, command(options)).final
        written.append(NEWEST.read_bytes())
    return written


FILES = [(*each, *checkpoints(each[0])) for each in RUNS]
write_inputs(ROWS[: STOPS[-1]], ROWS[: STOPS[-1]])


def broken(sound: bytes, choose: Choices) -> bytes:
    """But for the number of its format, where a change makes it a file of another release."""
    body = sound[len(MAGIC) + 2 :]
    body = choose.pick(damaged(body, choose), body[: choose.below(len(body))])
    return choose.pick(sound[: len(MAGIC) + 2] + body, b"", bytes(len(sound)))


def check(data: bytes) -> None:
    choose = Choices(data)
    options, columns, y, previous, newest = choose.pick(*FILES)
    shutil.rmtree(STATE)
    STATE.mkdir()
    if choose.below(4):
        write_forged(NEWEST, newest, choose)
        check_forged_state(STATE, command(options))
        return
    files = {NEWEST: newest, PREVIOUS: previous}
    for path, sound in files.items():
        path.write_bytes(broken(sound, choose) if choose.below(3) else sound)
    is_lost = all(path.read_bytes() != sound for path, sound in files.items())
    result = resume(STATE, command(options))
    assert bool(result.code) == is_lost, result.err
    if not is_lost:
        assert result.final["rows"] == STOPS[-1]
    if columns and not is_lost:
        slope = batch_fit(np.column_stack(columns), y)[1][0]
        np.testing.assert_allclose(result.final["weights"]["a"], slope, rtol=1e-9)
