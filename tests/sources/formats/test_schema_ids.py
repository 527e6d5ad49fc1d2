"""How a record names its schema: by an id within a context, or by a GUID, in a prefix or header."""

import json
from uuid import UUID

import numpy as np
import pytest

from streamreg.errors import StreamregError
from streamreg.table import Labels
from tests.sources.formats.records import decode, decoder_for, feed, reasons, rows
from tests.sources.formats.registry import XY, avro_body, record

ID_ONE = b"\0\0\0\0\1"
GUID = UUID("0a1b2c3d-0000-4000-8000-00000000002a")
GUID_FRAME = b"\1" + GUID.bytes


def answer(schema, **more):
    return {"schema": json.dumps(schema), **more}


def from_topics(decoder, records):
    """Decodes pairs of a topic's number and a value."""
    codes, values = zip(*records, strict=True)
    parts = Labels(np.array(codes), ["east/0", "west/0"])
    return decoder.decode(list(values), parts, np.arange(len(values)))


@pytest.mark.parametrize("features", [("x",), None])
def test_one_id_names_a_different_schema_for_each_topic(registry, features):
    east, west = record(x="double", y="double"), record(y="double", x="double")
    registry.answers["/schemas/ids/1"] = answer(east)
    registry.answers["/schemas/ids/1?subject=west-value"] = answer(west)
    row = {"x": 1, "y": 2}
    records = [(0, ID_ONE + avro_body(east, row)), (1, ID_ONE + avro_body(west, row))] * 2
    decoder = decoder_for(features, choose=True, options={"registry": registry.url})
    assert rows(from_topics(decoder, records)) == [[1, 2]] * 4
    assert (decoder.fields_seen, len(registry.requests)) == (("x", "y"), 2)


def test_one_id_may_be_json_for_one_topic_and_avro_for_another(registry):
    registry.answers["/schemas/ids/1"] = answer({}, schemaType="JSON")
    registry.answers["/schemas/ids/1?subject=west-value"] = answer(XY)
    records = [(0, ID_ONE + b'{"x":1,"y":2}'), (1, ID_ONE + avro_body(XY, {"x": 1, "y": 2}))] * 2
    decoder = decoder_for(options={"registry": registry.url})
    assert rows(from_topics(decoder, records)) == [[1, 2]] * 4


def test_a_reference_is_sought_in_its_schemas_context(registry):
    reference = {"name": "Row", "subject": "row", "version": 1}
    registry.answers["/subjects/row/versions/1"] = answer(record(y="double", x="double"))
    registry.answers["/subjects/%3A.eu%3Arow/versions/1"] = answer(record(x="double", y="double"))
    frame = registry.register(["Row"], subject=":.eu:t-value", references=[reference])
    value = frame + avro_body([record(x="double", y="double")], {"x": 1, "y": 2})
    assert rows(decode([value], options={"registry": registry.url})) == [[1, 2]]


@pytest.mark.parametrize(("subject", "version"), [("gone", 1), ("row", 2)])
def test_a_reference_that_the_registry_lacks_rejects_its_record_alone(registry, subject, version):
    registry.answers["/subjects/row/versions/1"] = answer(XY)
    references = [{"name": "Row", "subject": subject, "version": version}]
    orphan = registry.register(["Row"], references=references) + b"\0"
    records = [orphan, *registry.avro(XY, {"x": 1, "y": 2})]
    batch = decode(records, options={"registry": registry.url})
    assert (rows(batch), reasons(batch)) == ([[1, 2]], ["unknown schema"])
    assert f"version {version} of '{subject}'" in batch.rejects[0].detail


def test_headers_and_prefixes_mix_and_a_reject_keeps_its_own_bytes(registry):
    # This body begins with a zero byte, as a prefix would.
    body = avro_body(XY, {"x": 1, "y": 2})
    frame = registry.register(XY)
    registry.answers[f"/schemas/guids/{GUID}"] = answer(XY)
    values = [body, body, frame + body, GUID_FRAME + body, None, body, {"x": 1, "y": 2}]
    headers = [GUID_FRAME, frame, None, None, GUID_FRAME, b"\1" + bytes(16), b"junk"]
    batch = feed(decoder_for(options={"registry": registry.url}), values, schema_ids=headers)
    assert (rows(batch), batch.ignored) == ([[1, 2]] * 5, {"tombstone": 1})
    assert [(reject.reason, reject.raw) for reject in batch.rejects] == [("unknown schema", body)]


def test_a_guid_is_rejected_by_an_old_registry_but_a_wrong_url_stops_the_run(registry):
    registry.knows_guids = False
    options = {"registry": registry.url}
    assert reasons(decode([GUID_FRAME + b"\0"], options=options)) == ["unknown schema"]
    registry.trouble = 404
    with pytest.raises(StreamregError, match="Check the URL"):
        decode([GUID_FRAME + b"\0"], options=options)


@pytest.mark.parametrize("kind", ["auto", "json"])
def test_json_schema_converters_decimals_and_dates_are_read_by_the_registrys_schema(registry, kind):
    def decimal(scale):
        title = "org.apache.kafka.connect.data.Decimal"
        return {"title": title, "connect.type": "bytes", "connect.parameters": {"scale": scale}}

    def optional(schema):
        return {"oneOf": [{"type": "null"}, schema]}

    day = {"type": "integer", "title": "io.debezium.time.Date"}
    plain = {"properties": {"x": decimal("4"), "y": optional(decimal("2")), "t": day}}
    event = {
        "properties": {"after": optional({"$ref": "#/definitions/Value"}), "no": {"$ref": "#"}},
        "definitions": {"Value": plain},
    }
    flat, change, bare = (registry.register(s, schemaType="JSON") for s in (plain, event, {}))
    # "1234" is base64 for the bytes d7 6d f8.
    row = b'{"x":"D3J5","y":"1234","t":2}'
    records = [flat + row, change + b'{"op":"c","after":%b}' % row]
    records.append(bare + b'{"x":"5","y":"1234","t":172800}')
    batch = decode(records * 3, time="t", options={"registry": registry.url, "format": kind})
    assert rows(batch) == [[101.2345, -26588.24], [101.2345, -26588.24], [5, 1234]] * 3
    assert batch.t.tolist() == [172_800] * 9
