"""Builds the kernels with coverage and AddressSanitizer, and fuzzes one target.

uv run --with atheris python -m fuzz TARGET SECONDS [libFuzzer's options, or inputs to replay]
"""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build" / "fuzz"
TARGETS = sorted(path.stem for path in (ROOT / "fuzz" / "targets").glob("*.py"))


def build() -> None:
    """In a copy, whose files keep their times, so that only what changed is compiled again."""
    for stale in (WORK / "streamreg" / "kernels").rglob("*.pxd"):
        if not (ROOT / stale.relative_to(WORK)).exists():
            stale.unlink()
    binaries = shutil.ignore_patterns("*.so", "__pycache__")
    for folder in ("streamreg", "fuzz", "tests"):
        shutil.copytree(ROOT / folder, WORK / folder, ignore=binaries, dirs_exist_ok=True)
    shutil.copy2(ROOT / "setup.py", WORK)
    compiler = {
        "CC": "clang",
        "LDSHARED": "clang -shared",
        # Edges only: tracing comparisons too would mostly trace reference counts.
        "CFLAGS": "-w -DNDEBUG -fwrapv -fsanitize=address "
        "-fsanitize-coverage=inline-8bit-counters,pc-table",
        # These come after setup.py's own flags: a quicker build, with line numbers.
        "CCC_OVERRIDE_OPTIONS": "# O1 +-gline-tables-only",
    }
    command = [sys.executable, "setup.py", "-q", "build_ext", "--inplace", "--parallel", "1"]
    subprocess.run(command, cwd=WORK, env=os.environ | compiler, check=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__.splitlines()[0])
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("seconds", type=int)
    parser.add_argument("more", nargs=argparse.REMAINDER, help="options, or inputs to replay")
    given = parser.parse_args()
    atheris = importlib.util.find_spec("atheris")
    if atheris is None or not shutil.which("clang"):
        parser.error("fuzzing needs clang, and `uv run --with atheris`")
    build()

    corpus, found = WORK / "corpus" / given.target, WORK / "found"
    for folder in (corpus, found):
        folder.mkdir(parents=True, exist_ok=True)
    options = [option for option in given.more if option.startswith("-")]
    inputs = [Path(name).resolve() for name in given.more if name not in options] or [corpus]
    limits = [f"-max_total_time={given.seconds}", "-timeout=20", "-malloc_limit_mb=512"]
    limits += ["-detect_leaks=0", "-len_control=0", "-max_len=400"]
    report = [f"-artifact_prefix={found}/{given.target}-", "-print_final_stats=1", "-print_funcs=0"]
    runtime = {
        "LD_PRELOAD": str(Path(atheris.origin).parent.parent / "asan_with_fuzzer.so"),
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0:quarantine_size_mb=16",
        # Python's own allocator would hide a read past the end of a small object.
        "PYTHONMALLOC": "malloc",
        "OPENBLAS_NUM_THREADS": "1",
        "POLARS_MAX_THREADS": "1",
    }
    command = [sys.executable, "-m", "fuzz.driver", given.target, *limits, *report, *options]
    started = time.time()
    code = subprocess.run([*command, *inputs], cwd=WORK, env=os.environ | runtime).returncode
    faults = found.glob(f"{given.target}-*")
    return code or int(any(path.stat().st_mtime >= started for path in faults))


if __name__ == "__main__":
    sys.exit(main())
