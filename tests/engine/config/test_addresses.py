import pytest

from streamreg.engine.config import values
from streamreg.errors import UsageError
from streamreg.sources.kafka.address import parse_url


@pytest.mark.parametrize("host", ["[8:1]", "[.]", "[a]", "[:::]"])
def test_only_an_ipv6_address_may_stand_in_brackets(host):
    with pytest.raises(ValueError, match="HOST:PORT"):
        values.address(f"{host}:8000")
    with pytest.raises(UsageError, match="bad broker address"):
        parse_url(f"kafka://{host}:9092/rides")
