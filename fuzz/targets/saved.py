"""A forged file of any saved kind is refused, or opens as an object that is safe to use.

The guards are saved only in checkpoints, whose target forges them.
"""

from datetime import timedelta
from pathlib import Path

import streamreg as sr
from fuzz.choices import Choices, random_seeds
from fuzz.damage import write_forged
from fuzz.opening import check_forged
from streamreg.features import Terms
from tests.saved_objects import OBJECTS, ROWS, SAVED_ROWS, Model, Timed, TwoTargets, taught

PATH = Path("forged.model")
MINUTE = timedelta(minutes=1)
# Beside an example of each kind, these options give a kernel another state to read.
EXAMPLES = OBJECTS | {
    "huber-window-keys": Model(
        sr.PerKey(sr.LinearRegression(window=MINUTE, huber=True), expire_after=200), keyed=True
    ),
    "multi-target-keys": TwoTargets(sr.PerKey(sr.MultiTargetRegression(window=9)), keyed=True),
    "sparse-lms": Model(sr.LMS(l1=0.01)),
    "imputing": Model(sr.LinearRegression(missing="impute")),
    "holidays": Timed(Terms("a, holiday(t)", holidays="US") | sr.LinearRegression()),
}
SEEDS = [bytes([k]) + seed for k, seed in enumerate(random_seeds(len(EXAMPLES), 20))]


def saved(example: Model) -> bytes:
    sr.save(taught(example, ROWS[:SAVED_ROWS]), PATH)
    return PATH.read_bytes()


FILES = [(example, saved(example)) for example in EXAMPLES.values()]


def check(data: bytes) -> None:
    choose = Choices(data)
    example, sound = choose.pick(*FILES)
    write_forged(PATH, sound, choose)
    check_forged(example, PATH)
