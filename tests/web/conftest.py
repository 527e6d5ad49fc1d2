import pytest

from tests.engine.running import rows
from tests.web.serving import served


@pytest.fixture(scope="package")
def records():
    return rows(200)


@pytest.fixture(scope="package")
def site(records):
    """A plain fit of `records`, for tests that change nothing."""
    with served(records) as site:
        yield site
