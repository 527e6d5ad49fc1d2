"""Runs the tutorial's commands in a shell, and checks the output that the page shows.

It needs no test tools, so that scripts/check-install can run it on a plain install:

    python tests/tutorial.py BROKER
"""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "tutorial.md"


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE.read_text(), re.M | re.S)


def follow_tutorial(folder, topic_url):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    script = "".join(blocks("sh")).replace("kafka://localhost:9092/rides", topic_url)
    script = script.replace("localhost:8765", address).replace("--rate 200", "--rate 20000")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with subprocess.Popen(
        ["bash", "-e", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": path, "no_proxy": "127.0.0.1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as shell:
        try:
            output = shell.communicate(timeout=240)[0]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, output
    printed = [line.split() for line in output.splitlines()]
    for line in "".join(blocks("text")).splitlines():
        assert line.split() in printed, f"{line!r} is not in:\n{output}"
    assert "10,000 rows learned" in output, output
    assert '"prediction":' in output, output
    assert "<img" in Path(folder, "february.html").read_text()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        follow_tutorial(scratch, f"kafka://{sys.argv[1]}/rides")
    print("The tutorial runs on Python", sys.version.split()[0])
