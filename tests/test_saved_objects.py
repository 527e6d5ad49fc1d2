"""Every kind of object that a released format wrote opens, answers as it did, and learns on."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import streamreg as sr
from streamreg import persist, state
from tests import saved_objects as saved
from tests.engine.running import assert_fits, cli
from tests.saved_objects import OBJECTS, ROWS, SAVED_ROWS

FOLDERS = sorted((Path(__file__).parent / "fixtures").iterdir())
OPENERS = {"model": sr.load, "pickle": lambda path: pickle.loads(path.read_bytes())}


def answers(folder):
    return json.loads((folder / "objects/answers.json").read_text())


@pytest.mark.parametrize("form", OPENERS)
@pytest.mark.parametrize(
    ("folder", "name"),
    [(folder, name) for folder in FOLDERS for name in answers(folder)],
    ids=lambda value: getattr(value, "name", value),
)
def test_an_object_answers_as_it_did_and_learns_on(folder, name, form, tmp_path):
    example = OBJECTS[name]
    opened = OPENERS[form](folder / "objects" / f"{name}.{form}")
    np.testing.assert_allclose(np.ravel(example.probe(opened)), answers(folder)[name], rtol=1e-12)
    sr.save(opened, tmp_path / "again")
    opened = saved.taught(example, ROWS[SAVED_ROWS:], sr.load(tmp_path / "again"))
    unbroken = saved.taught(example, ROWS)
    np.testing.assert_allclose(example.probe(opened), example.probe(unbroken))


@pytest.mark.parametrize(
    ("folder", "name"),
    [(folder, name) for folder in FOLDERS for name in saved.RUNS if (folder / name).exists()],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_checkpoint_resumes_with_the_rows_that_waited(folder, name, tmp_path, monkeypatch):
    shutil.copytree(folder / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    saved.write_inputs(ROWS, ROWS)
    final = cli(*saved.command(name)).final
    assert final["rows"] == len(ROWS)
    if not name.startswith(("adaptive", "river")):
        assert_fits(final, ROWS)


def test_every_version_of_every_kind_has_a_fixture(monkeypatch):
    found = set()

    def rebuild(cls, options, saved_state, version=1):
        found.add((cls._kind, version))
        return state.rebuild(cls, options, saved_state, version)

    monkeypatch.setattr(persist, "rebuild", rebuild)
    for pattern in "**/*.model", "**/checkpoint":
        for path in FOLDERS[0].parent.glob(pattern):
            persist.read_document(path)
    ours = [cls for cls in state.kinds().values() if cls.__module__.startswith("streamreg.")]
    assert {(cls._kind, v + 1) for cls in ours for v in range(cls._version)} - found == set()
