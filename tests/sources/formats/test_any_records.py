"""Laws that hold whatever the records are."""

import csv
import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from streamreg.sources.files import FileSource
from streamreg.sources.formats.connect import DECIMAL
from streamreg.sources.source import Fields
from tests.sources.formats.records import decode, decoder_for, encoded, feed, rows, texts

cells = st.sampled_from([1, 2.5, "3", "AfQ=", "oops", None, True, 1e200, [1], {"b": 4}, {}])
plain = st.dictionaries(st.sampled_from(["x", "y", "a", "a.b"]), cells, min_size=2)
changes = st.fixed_dictionaries({"op": st.sampled_from("cud"), "after": plain})
schemas = st.sampled_from(
    [None, {}]
    + [{"fields": [{"name": DECIMAL, "parameters": {"scale": s}, "field": "x"}]} for s in "12"]
)
wrappers = st.fixed_dictionaries({"schema": schemas, "payload": plain | changes | st.none()})
documents = (plain | changes | wrappers).map(lambda document: json.dumps(document).encode())
framed = documents.map(lambda text: b"\0\0\0\0\1" + text)
records = documents | framed | documents.map(lambda text: text[:-3]) | st.binary() | st.none()


@settings(max_examples=25)
@given(st.lists(records, min_size=10, max_size=20))
def test_a_record_gives_the_same_in_any_company(values):
    def fresh():
        return decoder_for(("x", "a.b"), categorical=("a.b",), settled=True)

    batch = feed(fresh(), values)
    alone = [feed(fresh(), [value]) for value in values]
    np.testing.assert_array_equal(rows(batch), [row for one in alone for row in rows(one)])
    assert texts(batch.x.text["a.b"]) == [t for one in alone for t in texts(one.x.text["a.b"])]
    assert batch.offsets.tolist() == [100 + i for i, one in enumerate(alone) if len(one.x)]
    assert len(batch.x) + len(batch.rejects) + sum(batch.ignored.values()) == len(values)
    for reject in batch.rejects:
        assert reject.reason == alone[reject.offset - 100].rejects[0].reason
        assert reject.rows_before == (batch.offsets < reject.offset).sum()


def test_a_wrapper_whose_schema_is_given_twice_is_read_by_the_last():
    schema = {"fields": [{"name": DECIMAL, "parameters": {"scale": "2"}, "field": "x"}]}
    [first] = encoded([{"schema": schema, "payload": {"x": "1234", "y": 1}}])
    batch = decode([first, first[:-1] + b', "schema": null}', first])
    assert batch.x.values[:, 0].tolist() == [-26588.24, 1234, -26588.24]


def test_records_give_what_the_same_rows_give_from_a_file(data_dir):
    [path] = (data_dir / "streams").glob("PRSA_*.csv")
    features = ("DEWP", "TEMP", "cbwd", "hour")
    source = FileSource([path], Fields(("pm2.5",), features, ("hour",)))
    expected = source.read(1)
    source.close()
    with path.open(newline="") as file:
        lines = list(csv.DictReader(file))[: min(len(expected.x), 2000)]
    batch = decode(lines, features, targets=("pm2.5",), categorical=("hour",))
    assert np.isnan(batch.y).any()
    np.testing.assert_array_equal(rows(batch), rows(expected)[: len(lines)])
    for name in ("cbwd", "hour"):
        assert texts(batch.x.text[name]) == texts(expected.x.text[name])[: len(lines)]
