"""Records of JSON or CSV. The one-pass kernel, after other records, gives what the general reader
gives, and what the `json` module reads."""

import json

import numpy as np

from fuzz.choices import Choices
from streamreg.errors import StreamregError
from streamreg.sources.formats import FormatOptions, RecordDecoder
from streamreg.sources.source import Fields
from streamreg.table import Labels

DECIMAL = b'{"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"x"}'
PLAIN = b'{"id":"r7","x":-1.25,"a":{"b":"NW"},"more":[1e3,null,true,{}],"y":2,"t":1700000000}'
FORMS = [
    PLAIN,
    b'{ "y": "1", "x": 2.5E-3, "q \\"1\\":": false, "a.b": 3, "t": "2024-01-31 10:00" }\n',
    b'\0\0\0\0\x31{"x":1,"a.b":"\\u00e9\\ud83d\\ude00\xc3\xa9\xe2\x82\xac","y":null,"t":1}',
    b'{"schema":{"fields":[%b]},"payload":{"x":"D3J5","a.b":"c","y":NaN,"t":1}}' % DECIMAL,
    b'{"op":"c","before":null,"after":{"x":1,"a":{"b":2},"y":3,"t":1},"source":{"connector":"pg"}}',
    b'1.5,"N,W",2,2024-01-31',
]
SEEDS = [bytes([k, 0]) + form for k, form in enumerate(FORMS)]
FIELDS = Fields(("y",), ("x", "a.b"), ("a.b",), time="t", settled=True)
JSON = FormatOptions(day_first=True)
CSV = FormatOptions(day_first=True, columns=("x", "a.b", "y", "t"))
# They are kept, as making one takes far longer than a record.
QUICK, GENERAL, LINES = (RecordDecoder(FIELDS, options) for options in (JSON, JSON, CSV))
ENVELOPES = {"payload", "op", "__op", "__deleted"}
# Only the general reader takes a record that begins with this.
BOM = b"\xef\xbb\xbf"


def decode(decoder: RecordDecoder, records: list[bytes]):
    """The last record's numbers and label, or None if it gives no row."""
    parts = Labels(np.zeros(len(records), dtype=np.int32), ["topic/0"])
    batch = decoder.decode(records, parts, np.arange(len(records)))
    assert len(batch.x) + len(batch.rejects) + sum(batch.ignored.values()) == len(records)
    if len(records) - 1 not in batch.offsets or batch.t is None:
        return None
    text = batch.x.text["a.b"]
    return batch.x.values[-1, 0], batch.y[-1, 0], batch.t[-1], text.labels[text.codes[-1]]


def check(data: bytes) -> None:
    choose = Choices(data)
    form, surveys, record = choose.pick(*FORMS), choose.below(32) == 31, choose.rest()
    if surveys:
        try:
            decode(RecordDecoder(Fields(("y",)), choose_features=True), [record, form])
        except StreamregError:
            return
    if form is FORMS[-1]:
        decode(LINES, [form, record])
        return
    # A plain record ends any rest that the kernel takes after a miss.
    row = decode(QUICK, [PLAIN, form, PLAIN, record])
    frame = {b"\0": 5, b"\1": 17}.get(record[:1], 0)
    framed = frame and record[frame:].lstrip()[:1] == b"{"
    body = record[frame:] if framed else record.removeprefix(BOM)
    expected = decode(GENERAL, [PLAIN, BOM + body])
    assert (row is None) == (expected is None), record
    if row is not None:
        assert row[3] == expected[3], record
        assert np.array_equal(row[:3], expected[:3], equal_nan=True), record
        document = json.loads(body.decode(errors="replace"))
        for name, value in zip("xy", row, strict=False):
            if type(document.get(name)) in (int, float) and not ENVELOPES & document.keys():
                assert np.array_equal(value, float(document[name]), equal_nan=True), record
