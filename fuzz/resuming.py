"""What must hold for a run on a state folder, whatever is in it."""

import warnings
from pathlib import Path

import streamreg as sr
from tests.engine.running import Result, cli

SAVED = Path("resumed.model")


def contents(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*checkpoint*")} | {
        path: path.read_bytes() for path in folder.glob("kept/*")
    }


def resume(state: Path, command: list[str]) -> Result:
    """A refusal is one clear line, and leaves the checkpoints as they were."""
    before = contents(state)
    SAVED.unlink(missing_ok=True)
    with warnings.catch_warnings(action="ignore"):
        result = cli(*command, "--save", SAVED)
    if result.code:
        assert result.fails(result.code)
        assert contents(state) == before, result.err
    return result


def check_forged_state(state: Path, command: list[str]) -> None:
    """If the run takes it, the run's model opens and predicts, and its next checkpoint resumes."""
    result = resume(state, command)
    if result.code:
        return
    assert result.final["rows"] == resume(state, command).final["rows"]
    sr.load(SAVED)
    with warnings.catch_warnings(action="ignore"):
        predicted = cli("predict", SAVED, command[1])
    assert predicted.out if predicted.code == 0 else predicted.fails(predicted.code)
