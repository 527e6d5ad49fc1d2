"""Given a case's name, a small file and a file, times the second. The first loads the code."""

import json
import re
import sys
import time
from pathlib import Path

from benchmarks.scale import cap_memory
from benchmarks.scale.cases import CASES

cap_memory()
name, *files = sys.argv[1:]
for path in map(Path, files):
    rows, start = int(path.stem.rpartition("-")[2]), time.process_time()
    CASES[name].work(path, rows)
    seconds = time.process_time() - start
peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
print(json.dumps({"ns": 1e9 * seconds / rows, "megabytes": peak * 1024 / 1e6}))
