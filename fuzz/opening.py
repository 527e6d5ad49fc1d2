"""What must hold for a saved file, sound or forged, of one of `tests.saved_objects`."""

import copy
import traceback
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

import streamreg as sr
from streamreg.persist import DamagedFile, IncompatibleFile
from tests import saved_objects
from tests.saved_objects import ROWS, SAVED_ROWS, Model, taught

AGAIN = Path("again.model")
LATER = ROWS[SAVED_ROWS : SAVED_ROWS + 30]
# Only to reach their kernels: a forged number may give any answer.
READINGS = ("weights", "intercept", "n", "drifts", "coverage", "summary", "to_frame", "worst")
READINGS += ("forecast", "scores", "effects")


def check_forged(example: Model, path: Path) -> None:
    """It is refused, or else it is an object that answers, saves and opens to the same answers,
    and learns on. A call may raise the ValueError that says that a row does not suit it."""
    # Numbers that were changed give wrong results, and numpy may say so.
    with warnings.catch_warnings(action="ignore"):
        try:
            opened = sr.load(path)
        except (DamagedFile, IncompatibleFile):
            return
        if type(opened) is not type(example.blank):
            return
        sr.save(opened, AGAIN)
        np.testing.assert_equal(_answers(example, sr.load(AGAIN)), _answers(example, opened))
        for name in _readings(example):
            # A sum that no rows could have made may be a zero that a statistic divides by.
            with suppress(ValueError, ArithmeticError):
                _read(opened, name)
        with suppress(ValueError):
            _learn_block(example, copy.deepcopy(opened))
        with suppress(ValueError):
            _answers(example, taught(example, LATER, opened))


def _answers(example: Model, opened):
    try:
        return example.probe(opened)
    except ValueError:
        return None
    except (AttributeError, KeyError) as error:
        # An object of other columns is sound, but the probe itself cannot read its answer.
        if traceback.extract_tb(error.__traceback__)[-1].filename != saved_objects.__file__:
            raise
        return None


def _read(instance, name: str):
    found = getattr(instance, name)
    return found() if callable(found) else found


@cache
def _readings(example: Model) -> list[str]:
    """Those that a sound object of this kind has."""
    sound, names = taught(example, ROWS[:30]), []
    for name in READINGS:
        with suppress(AttributeError, TypeError, ValueError):
            _read(sound, name)
            names.append(name)
    return names


def _learn_block(example: Model, model) -> None:
    if hasattr(model, "predict_learn_many"):
        x = {name: [row[name] for row in LATER] for name in example.columns}
        y, t = [example.target(row) for row in LATER], [row["t"] for row in LATER]
        keys = {"key": [row["site"] for row in LATER]} if example.keyed else {}
        model.predict_learn_many(x, y, t=t, **keys)
