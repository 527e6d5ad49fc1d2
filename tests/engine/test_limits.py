"""Input far past each limit, given to a process whose memory is capped."""

import json
import os
import subprocess
import sys

import pytest

from streamreg.kernels.base.limits import MAX_RECORD_BYTES
from tests.engine.running import Result, rows, write_jsonl

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's RLIMIT_DATA")

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]) << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from streamreg.cli import main
sys.exit(main(sys.argv[2:]))
"""


def capped(source, *options, megabytes=300):
    command = [sys.executable, "-c", CAPPED, str(megabytes), "run", source, "--json"]
    command += ["--target", "y", *options]
    # Each of BLAS's threads reserves memory that it never touches.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    return Result(done.returncode, done.stdout, done.stderr)


def test_large_and_deep_records_and_endless_categories_cost_no_other_row(tmp_path):
    good = [row | {"id": f"user{i}"} for i, row in enumerate(rows(20_000))]
    large = '{"a":[%s0]}' % ("[]," * 4 * MAX_RECORD_BYTES)
    deep, long = "[" * MAX_RECORD_BYTES, json.dumps(good[0] | {"id": "x" * 500_000})
    path = write_jsonl(tmp_path / "rows.jsonl", [*good[:300], large, deep, long, *good[300:]])
    final = capped(path, "--features", "a,b,id", "--max-categories", "50").final
    assert final["rejected_by_reason"] == {"too large": 1, "too deep": 1, "too long id": 1}
    assert (final["rows"], final["overflow"]) == (20_000, {"id": 19_950})


def test_a_line_with_no_end_is_refused(tmp_path):
    with (path := tmp_path / "rows.csv").open("wb") as file:
        file.write(b"a,y\n1,2\n")
        file.truncate(4 << 30)
    assert capped(path).fails(1, "over 16 MiB")


def test_very_compressible_records_are_read_under_default_settings(broker, client):
    topic = broker.topic()
    padded = [json.dumps(row | {"pad": "x" * 4000}).encode() for row in rows(2)] * 75_000
    broker.produce(topic, padded, compression_type="zstd")
    options = ("--features", "a", "--until-end", "--client", client)
    assert capped(broker.url(topic), *options, megabytes=500).final["rows"] == 150_000
