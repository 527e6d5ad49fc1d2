import json

import pytest

from tests.sources.formats.records import decode, reasons, rows, texts
from tests.sources.formats.registry import record

DOCUMENT = json.dumps(
    {
        "_id": {"$oid": "596e275826f08b2730779e1f"},
        "trip": {"km": {"$numberLong": "3"}},
        "tip": 0.5,
        "y": {"$numberDecimal": "12.25"},
        "t": {"$date": 1_600_000_000_500},
    }
)


def event(after=DOCUMENT, op="c"):
    return {"before": None, "after": after, "source": {"connector": "mongodb"}, "op": op}


@pytest.mark.parametrize("envelope", ["plain", "wrapped", "avro"])
def test_the_document_in_an_events_text_is_the_row(registry, envelope):
    events = [event(), event(op="u"), event(None, "d"), event(op="r")]
    if envelope == "wrapped":
        events = [{"schema": {"type": "struct"}, "payload": payload} for payload in events]
    if envelope == "avro":
        text, source = ["null", "string"], record("Source", connector="string")
        events = registry.avro(record(before=text, after=text, source=source, op="string"), *events)
    options = {"registry": registry.url}
    batch = decode(events, None, choose=True, time="t", tags=("_id",), options=options)
    assert (batch.x.names, rows(batch)) == (("trip.km", "tip"), [[3, 0.5, 12.25]] * 2)
    assert batch.t.tolist() == [1_600_000_000.5] * 2
    assert texts(batch.tags["_id"]) == ["596e275826f08b2730779e1f"] * 2
    assert batch.ignored == {"update": 1, "delete": 1}


@pytest.mark.parametrize("date", ["2020-09-13T12:26:40.5Z", {"$numberLong": "1600000000500"}])
def test_dates_in_relaxed_and_canonical_form(date):
    document = json.dumps({"x": {"$date": date}, "y": {"$numberDouble": "1.5"}})
    assert rows(decode([event(document)])) == [[1_600_000_000.5, 1.5]]


def test_a_bad_document_costs_no_other_record():
    documents = ["{", "[" * 300, '{"x": {"$numberLong": "many"}, "y": 1}', '{"x": 1, "y": 2}']
    batch = decode([event(document) for document in documents])
    assert (rows(batch), reasons(batch)) == ([[1, 2]], ["undecodable", "too deep", "unreadable x"])
