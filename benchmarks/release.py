"""This version beside the first release, which is built from git in a temporary folder.

To spare that minute, set STREAMREG_RELEASE to a checkout of it whose kernels are built in place.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.files import frame_of
from benchmarks.processes import ROOT
from benchmarks.timing import Race

COMMIT = "c4d6c1d"
CSV_ROWS, CATEGORIES = 1_000_000, 120


@contextmanager
def built_release():
    if given := os.environ.get("STREAMREG_RELEASE"):
        if not Path(given, "streamreg").is_dir():
            sys.exit(f"STREAMREG_RELEASE is {given}; expected a built checkout of {COMMIT}")
        yield Path(given).resolve()
        return
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        build = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
        subprocess.run(build, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        yield Path(folder)


def nanoseconds(root, case):
    command = [sys.executable, "-P", ROOT / "benchmarks" / "release_cases.py", *map(str, case)]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(root)})
    return float(output.splitlines()[-1])


def write_categories(path):
    shops = np.random.default_rng(0).integers(CATEGORIES, size=CSV_ROWS)
    frame = frame_of(CSV_ROWS, 6)
    frame.with_columns(shop=np.char.add("shop-", shops.astype(str))).write_csv(path)


def races():
    with built_release() as release, tempfile.TemporaryDirectory() as folder:
        write_categories(path := Path(folder, "shops.csv"))
        for work, target, *case in [
            ("`predict_learn_many`, D=100", 1.5, "block", 50_000, 100),
            ("`predict_learn_many`, D=1,000", 2.5, "block", 10_000, 1000),
            ("`predict_interval`, and then `learn_one`", 20, "interval"),
            ('A step with `l2="auto"`', 10, "tuned_ridge"),
            ("800 new names by rows", 5, "new_names"),
            (f"`run` on a CSV with {CATEGORIES} one-hot columns", 3, "run", path, CSV_ROWS),
        ]:
            # Each side goes twice, in turn, so that a busy spell falls on both.
            turns = [[nanoseconds(root, case) for root in (ROOT, release)] for _ in range(2)]
            yield Race(work, f"commit {COMMIT}", *np.min(turns, axis=0), target)
