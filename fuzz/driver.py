"""Runs one target under libFuzzer. `python -m fuzz` starts this, in the instrumented copy.

A target has `check(data)`, which raises at a fault, and may have `SEEDS`, its first inputs.
"""

import hashlib
import importlib
import logging
import sys
import traceback
from pathlib import Path

import atheris


def main(name: str, *options: str) -> None:
    with atheris.instrument_imports(include=["streamreg"]):
        target = importlib.import_module(f"fuzz.targets.{name}")
    logging.getLogger("streamreg").setLevel(logging.ERROR)
    for number, seed in enumerate(getattr(target, "SEEDS", ())):
        Path("corpus", name, f"seed-{number}").write_bytes(seed)
    seen = set()

    def check(data: bytes) -> None:
        """Keep the first input that fails at each place, with each note, and look for others."""
        try:
            target.check(data)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [(frame.filename, frame.lineno) for frame in frames[-3:]]
            place = (type(error), *lines, *getattr(error, "__notes__", ()))
            if place not in seen:
                seen.add(place)
                path = Path("found", f"{name}-{hashlib.sha256(data).hexdigest()[:8]}")
                path.write_bytes(data)
                print(f"FAULT {path.resolve()}", file=sys.stderr)
                traceback.print_exc()

    atheris.Setup([name, *options], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
