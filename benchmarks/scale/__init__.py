"""Each feature at a usual size and at ten times that, and input past each limit (Linux only).

Every case has a process of its own under a cap on its memory, and its times are CPU time.
"""

import json
import resource
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import measure
from benchmarks.scale.cases import CASES
from benchmarks.scale.tables import write_table

CAP_BYTES = 2 << 30


def cap_memory():
    # Unlike RLIMIT_AS, this leaves out the addresses that threads reserve and never use.
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))


def growth(folder, names=CASES):
    yield "| Work | Rows at 1× | ns a row, 1× | 10× | Peak MB, 1× | 10× |\n|---|" + "---:|" * 5
    for name in names:
        case, found = CASES[name], []
        for rows in case.rows, 10 * case.rows:
            files = [write_table(folder, case.table, count) for count in (case.rows // 50, rows)]
            command = [sys.executable, "-m", "benchmarks.scale.child", name, *files]
            found.append(json.loads(measure(command).output))
        cells = [case.rows, *(each[figure] for figure in ("ns", "megabytes") for each in found)]
        yield f"| {name} | {' | '.join(f'{cell:,.0f}' for cell in cells)} |"


def races():
    with tempfile.TemporaryDirectory() as folder:
        yield from growth(Path(folder))
        yield ""
        yield measure([sys.executable, "-m", "benchmarks.scale.limits", folder]).output
