"""The files of earlier formats, which go through `streamreg.upgrades`.

A sound one learns on as an object that was never saved. A forged one is held to the same as a
forged file of today.
"""

import os
import shutil
from pathlib import Path

import numpy as np

import streamreg as sr
from fuzz.choices import Choices, random_seeds
from fuzz.damage import write_forged
from fuzz.opening import check_forged
from fuzz.resuming import check_forged_state
from streamreg import upgrades  # noqa: F401  (imported now, to be instrumented)
from tests import saved_objects
from tests.saved_objects import OBJECTS, ROWS, RUNS, SAVED_ROWS, taught

os.environ["STREAMREG_TRACEBACK"] = "1"
FIXTURES = Path(saved_objects.__file__).parent / "fixtures"
MODELS = sorted(FIXTURES.glob("*/objects/*.model"))
STATES = sorted(path for path in FIXTURES.glob("*/*/checkpoint") if path.parent.name in RUNS)
PATH = Path("forged.model")
SEEDS = [bytes([k]) + seed for k, seed in enumerate(random_seeds(len(MODELS + STATES), 20))]
saved_objects.write_inputs(ROWS, ROWS)


def check(data: bytes) -> None:
    choose = Choices(data)
    file = choose.pick(*MODELS, *STATES)
    if file in STATES:
        state = Path(file.parent.name)
        shutil.rmtree(state, ignore_errors=True)
        state.mkdir()
        write_forged(state / "checkpoint", file.read_bytes(), choose)
        check_forged_state(state, saved_objects.command(state.name))
        return
    example = OBJECTS[file.stem]
    if choose.rarely():
        # With no gap, which a clock of format 1 would judge without knowing the stream's pace.
        later = ROWS[SAVED_ROWS : SAVED_ROWS + choose.below(50)]
        opened = taught(example, later, sr.load(file))
        unbroken = taught(example, ROWS[:SAVED_ROWS] + later)
        np.testing.assert_allclose(example.probe(opened), example.probe(unbroken))
    else:
        write_forged(PATH, file.read_bytes(), choose)
        check_forged(example, PATH)
