"""A record that follows many of its own form gives what it gives alone."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sources.formats.records import decoder_for, feed, rows, texts

FORMS = [
    b'{"id":"r7","x":%b,"a":{"b":%b},"more":[%b,2],"y":%b}',
    b'{ "y": %b, "x": 0, "x": %b, "quoted \\"1\\":": %b, "a.b": %b }\n',
    b'\0\0\0\0\x31{"x":%b,"a.b":%b,"op":%b,"y":%b}',
    b'\0\0\0\0\x31{"x":%b,"a.b":%b,"z":%b,"y":%b}',
]
ODD = (
    b"0 -0 007 -01 1. 1.e3 .5 +1 - 1e 1e+ 1E2 1e-400 1e400 -1e400 1e99999 1.5.2 0x10 NaN null nul "
    b'true false falsey "" "1.5" "NA" "d" "\\u0031" "a\\"b" "\xc3\xa9" "\xff" "\t" "open [1] {} '
    b"3.0 1.10 18446744073709551616 9007199254740993 0.1000000000000000055511151231257827"
).split(b" ")
values = st.sampled_from(ODD) | st.floats().map(lambda number: json.dumps(number).encode())


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 3), values, st.sampled_from([b"", b"", b"}"])), min_size=20)
)
def test_a_familiar_form_changes_no_result(form, changes):
    def fresh():
        return decoder_for(("x", "a.b"), categorical=("a.b",), settled=True)

    decoder = fresh()
    feed(decoder, [form % (b"1", b"2", b"3", b"4")] * 40)
    for place, value, tail in changes:
        record = form % tuple(value if k == place else b"5" for k in range(4)) + tail
        actual, expected = feed(decoder, [record]), feed(fresh(), [record])
        np.testing.assert_array_equal(rows(actual), rows(expected))
        assert texts(actual.x.text["a.b"]) == texts(expected.x.text["a.b"])
        assert (actual.rejects, actual.ignored) == (expected.rejects, expected.ignored)


def test_numbers_in_a_long_stream_are_the_nearest_doubles():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(5000, 2)) * 10.0 ** rng.integers(-90, 90, size=(5000, 2))
    records = [json.dumps({"x": x, "y": y}).encode() for x, y in numbers.tolist()]
    np.testing.assert_array_equal(rows(feed(decoder_for(("x",)), records)), numbers)
