import os
import threading
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.sources.formats.registry import Registry

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip, where pytest would give one for each place."""
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[-1].removeprefix("Skipped: ") for report in skipped)
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"{count} skipped: {reason}")


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("STREAMREG_DATA")
    if not folder:
        pytest.skip("set STREAMREG_DATA to the folder of reference data")
    return Path(folder)


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Registry() as server:
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        yield server
        server.released.set()
        server.shutdown()
