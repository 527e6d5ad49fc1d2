import base64
import json
import shutil
import ssl
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from streamreg.errors import StreamregError, UsageError
from streamreg.sources.formats import FormatOptions, RegistryUnavailable
from tests.sources.formats.records import decode, decoder_for, feed, reasons, rows, texts
from tests.sources.formats.registry import XY, avro_body, record


def test_avro_of_several_versions_mixes_with_json_and_each_schema_is_fetched_once(registry):
    old = registry.avro(XY, {"x": 1, "y": 2}, {"x": 3, "y": 4})
    new = registry.avro(record(y="long", z="string", x="float"), {"x": 5, "y": 6, "z": ""})
    framed = registry.register({"type": "object"}, schemaType="JSON") + b'{"x":7,"y":8}'
    decoder = decoder_for(options={"registry": registry.url + "/"})
    for _ in range(2):
        batch = feed(decoder, [*old, *new, framed, {"x": 9, "y": 10}])
        assert rows(batch) == [[1, 2], [3, 4], [5, 6], [7, 8], [9, 10]]
    assert registry.requests == [f"/schemas/ids/{number}?subject=t-value" for number in (1, 2, 3)]


def test_avro_logical_types_enums_and_maps(registry):
    money = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 4}
    schema = record(
        y=["null", money],
        t={"type": "long", "logicalType": "timestamp-millis"},
        wind={"type": "enum", "name": "Wind", "symbols": ["NW", "SE"]},
        prices={"type": "map", "values": money},
    )
    moment = datetime(2020, 1, 1, tzinfo=UTC)
    value = {"y": Decimal("10.2345"), "t": moment, "wind": "SE", "prices": {"a": Decimal("-1.5")}}
    records = registry.avro(schema, value, value)
    batch = decode(records, ("wind", "prices.a"), time="t", options={"registry": registry.url})
    assert rows(batch) == [[-1.5, 10.2345]] * 2
    assert (texts(batch.x.text["wind"]), batch.t[0]) == (["SE", "SE"], moment.timestamp())


def test_debezium_events_in_avro(registry):
    micros = {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}
    row = record(x="double", y="double", t=micros)
    schema = record("Envelope", before=["null", row], after=["null", "Row"], op="string")
    state = {"x": 1, "y": 2, "t": 3_000_000}
    insert, delete = {"op": "c", "after": state}, {"op": "d", "before": state}
    records = registry.avro(schema, insert, delete)
    batch = decode(records, None, choose=True, time="t", options={"registry": registry.url})
    assert (rows(batch), batch.t.tolist(), batch.ignored) == ([[1, 2]], [3], {"delete": 1})


def test_schema_references_are_followed(registry):
    registry.answers["/subjects/a%2Fb/versions/2"] = {"schema": json.dumps(XY)}
    references = [{"name": "Row", "subject": "a/b", "version": 2}]
    frame = registry.register(record("Outer", row="Row"), references=references)
    value = frame + avro_body(XY, {"x": 1, "y": 2})
    batch = decode([value], ("row.x",), targets=("row.y",), options={"registry": registry.url})
    assert rows(batch) == [[1, 2]]


def test_bad_avro_costs_no_other_record(registry):
    [good] = registry.avro(XY, {"x": 1, "y": 2})
    endless = b"\xfe" * 8 + b"\x01"
    bad = [
        (good[:-2], "undecodable"),
        (good + b"\0", "undecodable"),
        (b"\0\0\0\1\0abc", "unknown schema"),
        (b"\0\0\0\1\0abc", "unknown schema"),
        (b"\0\xff\xff\xff\xff", "unknown schema"),
        (registry.register("syntax", schemaType="XML"), "undecodable"),
        (registry.register({"type": "record"}), "undecodable"),
        (registry.register("double") + bytes(8), "undecodable"),
        (registry.register(record(s="string")) + endless, "undecodable"),
        (registry.register(record(a={"type": "array", "items": "null"})) + endless, "undecodable"),
        (registry.register(record(next=["null", "Row"])) + b"\2" * 500_000, "too deep"),
    ]
    batch = decode([*(value for value, _ in bad), good], options={"registry": registry.url})
    assert (rows(batch), reasons(batch)) == ([[1, 2]], [reason for _, reason in bad])
    assert registry.requests.count("/schemas/ids/256?subject=t-value") == 1


def test_a_schema_that_was_unknown_is_asked_for_again(registry):
    decoder = decoder_for(options={"registry": registry.url})
    value = b"\0\0\0\0\1" + avro_body(XY, {"x": 1, "y": 2})
    assert reasons(feed(decoder, [value])) == ["unknown schema"]
    registry.register(XY)
    assert rows(feed(decoder, [value])) == [[1, 2]]


@pytest.mark.parametrize("trouble", [500, 503, 429, "hang up", "cut short", "silence"])
@pytest.mark.parametrize("settled", [False, True])
def test_a_registry_in_trouble_rejects_nothing(registry, trouble, settled):
    records = [{"x": 1, "y": 2}, *registry.avro(XY, {"x": 3, "y": 4})]
    timeout = 0.3 if trouble == "silence" else 5
    options = {"registry": registry.url, "registry_timeout": timeout}
    decoder = decoder_for(settled=settled, options=options)
    registry.trouble = trouble
    with pytest.raises(RegistryUnavailable, match=registry.url):
        feed(decoder, records)
    registry.trouble = None
    assert rows(feed(decoder, records)) == [[1, 2], [3, 4]]


def test_a_url_that_is_no_registry_stops_the_run(registry):
    registry.trouble = 404
    with pytest.raises(StreamregError, match="Check the URL"):
        decode(registry.avro(XY, {"x": 1}), options={"registry": registry.url})


def test_basic_authentication_shows_no_secret(registry):
    records = registry.avro(XY, {"x": 1, "y": 2})
    in_url = {"registry": registry.url.replace("//", "//me:hush%2F@")}
    for options in (in_url, {"registry": registry.url, "registry_auth": "me:hush/"}):
        registry.authorization = "Basic " + base64.b64encode(b"me:hush/").decode()
        assert rows(decode(records, options=options)) == [[1, 2]]
        registry.authorization = "Basic other"
        with pytest.raises(StreamregError, match="refused access") as refusal:
            decode(records, options=options)
        assert "hush" not in str(refusal.value) + repr(FormatOptions(**options))


@pytest.mark.parametrize(
    "url", ["me:hush@127.0.0.1", "http://me:hush/x@127.0.0.1", "http://me:1/hush@127.0.0.1"]
)
def test_a_malformed_url_is_refused_without_being_shown(url):
    with pytest.raises(UsageError, match="must look like") as refusal:
        decoder_for(options={"registry": url})
    assert "hush" not in str(refusal.value)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_https_is_verified(registry, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    names = ["-subj", "/CN=registry", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    registry.socket = context.wrap_socket(registry.socket, server_side=True)
    records = registry.avro(XY, {"x": 1, "y": 2})
    options = {"registry": registry.url.replace("http", "https")}
    with pytest.raises(StreamregError, match="not trusted"):
        decode(records, options=options)
    assert rows(decode(records, options=options | {"registry_ca": str(certificate)})) == [[1, 2]]


def test_avro_without_a_registry_says_what_is_missing():
    [reject] = decode([b"\0\0\0\0\7" + avro_body(XY, {"x": 1, "y": 2})]).rejects
    assert "schema 7" in reject.detail and "registry" in reject.detail


def test_a_missing_extra_names_its_install_command(registry, monkeypatch):
    records = registry.avro(XY, {"x": 1, "y": 2})
    monkeypatch.setitem(sys.modules, "fastavro", None)
    with pytest.raises(StreamregError, match=r"pip install 'streamreg\[avro\]'"):
        decode(records, options={"registry": registry.url})


def test_an_answer_past_the_limit_stops_the_run_and_names_the_limit(registry):
    frame = registry.register(XY | {"doc": "x" * (8 << 20)})
    with pytest.raises(StreamregError, match="with over 8 MiB"):
        decode([frame + bytes(9)], options={"registry": registry.url})
