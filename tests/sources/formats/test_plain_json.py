"""A plain record is read in one pass, and gives what the json module or the general reader does."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sources.formats.records import decode, decoder_for, feed, rows, texts

FORMS = [
    b'{"id":"r7","x":%b,"a":{"b":%b},"more":[%b,2],"y":%b}',
    b'{ "y": %b, "x": %b, "quoted: 1,": {"x": %b}, "a.b": %b }\n',
    b'{"x": 0, "x": %b, "a": {"b": 1}, "a": %b, "z": %b, "y": %b}',
    b'{"\\u0078":%b,"a.b":%b,"a":{"b":%b},"y":%b}',
    b'\0\0\0\0\x31{"x":%b,"a.b":%b,"op":%b,"y":%b}',
    b'\0\0\0\0\x31{"x":%b,"a.b":%b,"z":%b,"y":%b}',
]
ODD = (
    b"0 -0 007 -01 1. 1.e3 .5 +1 - 1e 1e+ 1E2 1e-400 1e400 -1e400 1e99999 1.5.2 0x10 NaN null nul "
    b'true false falsey "" "1.5" "+.5" "1e" "NA" "d" "\\u0031" "a\\"b" "\\q" "\\u12" "\t" "open '
    b'"\\ud83d\\ude00" "\\ud83d" "\\ude00" "\\ud83d\\u0041" "\xc3\xa9" "\xf0\x9f\x98\x80" "\xff" '
    b'"\xc0\x80" "\xe0\x80\x80" "\xed\xa0\x80" "\xf4\x90\x80\x80" "\xc3" "\0" '
    b'[1] [] [1,] [,1] [1e400] [1} {} {"b":2} {"b":2,} {"b"} {1:2} '
    b"3.0 1.10 18446744073709551616 9007199254740993 0.1000000000000000055511151231257827"
).split(b" ")


def outcome(batch):
    # An error's detail may hold a place in the text, which the envelope moves.
    return rows(batch), texts(batch.x.text["a.b"]), [r.reason for r in batch.rejects], batch.ignored


def same_by_both_readers(record):
    """An operation that is no change event means nothing, but only the general reader knows."""
    found = []
    for text in record, record.replace(b"{", b'{"__op":null,', 1):
        decoder = decoder_for(("x", "a.b"), categorical=("a.b",), settled=True)
        feed(decoder, [FORMS[-1] % (b"1", b"2", b"3", b"4")] * 2)
        found.append(outcome(feed(decoder, [text])))
    np.testing.assert_array_equal(found[0][0], found[1][0])
    assert found[0][1:] == found[1][1:]


@pytest.mark.parametrize("form", FORMS)
def test_an_odd_value_in_any_place_gives_what_the_general_reader_gives(form):
    for value in ODD:
        for place in range(4):
            same_by_both_readers(form % tuple(value if k == place else b"5" for k in range(4)))


@settings(max_examples=150)
@given(st.sampled_from(FORMS), st.integers(7, 60), st.integers(0, 2), st.binary(max_size=2))
def test_a_damaged_record_gives_what_the_general_reader_gives(form, at, cut, put):
    record = form % (b"-1.5e3", b'"caf\xc3\xa9"', b'[{"k":null}]', b"true")
    same_by_both_readers(record[:at] + put + record[at + cut :])


names = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="."), min_size=1)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | names,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=5,
)


@given(
    st.dictionaries(names.map("x{}".format), st.floats(-1e99, 1e99), min_size=1, max_size=6),
    st.dictionaries(names.map("z{}".format), anything, max_size=3),
    st.randoms(),
)
def test_keys_in_any_order_and_spelling_are_found_among_any_others(wanted, others, random):
    records = []
    for escaped, indent in (True, None), (False, None), (False, 1):
        items = [*wanted.items(), *others.items(), ("y", 1), ("inner", {"y": 2, **wanted})]
        random.shuffle(items)
        records.append(json.dumps(dict(items), ensure_ascii=escaped, indent=indent).encode())
    batch = decode(records, (*wanted, "inner.y"))
    assert rows(batch) == [[*wanted.values(), 2, 1]] * 3


def test_a_field_of_one_record_does_not_show_in_the_next():
    records = [{"a": {"b": 1}, "y": 2}, {"a": {}, "y": 2}, {"a.b": 3, "op": 0, "y": 2}, {"y": 2}]
    batch = decode([*records, {"a": {"b": 4}}], ("a.b",))
    np.testing.assert_array_equal(rows(batch), [[1, 2], [3, 2], [4, np.nan]])
    assert [reject.offset for reject in batch.rejects] == [101, 103]


def test_numbers_in_a_long_stream_are_the_nearest_doubles():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(5000, 2)) * 10.0 ** rng.integers(-90, 90, size=(5000, 2))
    records = [json.dumps({"x": x, "y": str(y)}).encode() for x, y in numbers.tolist()]
    np.testing.assert_array_equal(rows(feed(decoder_for(("x",)), records)), numbers)
