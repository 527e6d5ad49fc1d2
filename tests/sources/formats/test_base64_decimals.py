from base64 import b64encode

import numpy as np
import pytest

from streamreg.errors import UsageError
from tests.sources.formats.records import decode, decoder_for, encoded, texts


def as_connect_writes(unscaled):
    return b64encode(unscaled.to_bytes(unscaled.bit_length() // 8 + 1)).decode()


@pytest.mark.parametrize("role", ["x", "y"])
@pytest.mark.parametrize(
    ("least", "most", "step"), [(40_000, 90_000, 1), (400, 80_000, 100), (10**12, 10**14, 1)]
)
def test_decimals_without_padding_stop_the_run(role, least, most, step):
    for prices in np.random.default_rng(1).integers(least, most, (10, 20)).tolist():
        cells = [as_connect_writes(price * step) for price in prices]
        assert not any("=" in cell for cell in cells)
        with pytest.raises(UsageError, match=f"{role} holds base64"):
            decode([{"x": 1, "y": 1, role: cell} for cell in cells])


def test_the_source_waits_while_a_few_values_could_be_decimals():
    assert decoder_for().wants_more(encoded([{"x": "D3J5", "y": 1}, {"x": "AYAB", "y": 1}]))
    assert not decoder_for().wants_more(encoded([{"x": "Oslo", "y": 1}, {"x": "Rome", "y": 1}]))


@pytest.mark.parametrize(
    "names",
    [
        "Oslo Rome Bern Kyiv SanDiego LasVegas",
        "AAPL MSFT NVDA GOOG",
        "east west 3fa8 c0de",
        "iPad iMac iPod eBay",
        "LotA LotB BinC SKU7 Mk12",
        "IPv4 IPv6",
        "USD/ AC/D km/h",
        "aB3x Qz9k pL0w north",
    ],
)
def test_names_of_the_same_length_are_categories(names):
    cells = names.split() * 3
    assert texts(decode([{"x": cell, "y": 1} for cell in cells]).x.text["x"]) == cells
