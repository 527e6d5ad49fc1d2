"""Prints the speed table: `uv run --group bench python -m benchmarks [PART...]`."""

import argparse
import importlib

from benchmarks.timing import HEADER

SPEED_TABLE = ["rows", "blocks", "rolling", "keys", "effects", "missing", "files", "topics"]
PARTS = [
    *SPEED_TABLE,
    "targets",
    "release",
    "interfaces",
    "sources",
    "records",
    "selection",
    "registry",
    "intervals",
    "serving",
    "dashboard",
    "latency",
    "soak",
    "digits",
]
PARTS += ["forecasts", "reports", "scale"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
chosen = parser.parse_args().parts or SPEED_TABLE
if unknown := set(chosen) - set(PARTS):
    parser.error(f"there is no part {min(unknown)!r}")

print(HEADER)
notes = []
for part in chosen:
    for result in importlib.import_module(f"benchmarks.{part}").races():
        if isinstance(result, str):
            notes.append(result)
        else:
            print(result, flush=True)
print("", *notes, sep="\n")
