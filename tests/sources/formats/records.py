"""Short ways to decode a few records and to read the batch."""

import json

import numpy as np

from streamreg.sources.formats import FormatOptions, RecordDecoder
from streamreg.sources.source import Fields
from streamreg.table import Labels


def decoder_for(features=("x",), *, options=None, choose=False, targets=("y",), **roles):
    fields = Fields(targets=targets, features=features, **roles)
    return RecordDecoder(fields, FormatOptions(**options or {}), choose_features=choose)


def encoded(records):
    return [r if r is None or isinstance(r, bytes) else json.dumps(r).encode() for r in records]


def feed(decoder, records, **more):
    """Decodes `records`, whose offsets start at 100."""
    count = len(records)
    parts = Labels(np.zeros(count, dtype=np.int32), ["t/0"])
    return decoder.decode(encoded(records), parts, np.arange(100, 100 + count), **more)


def decode(records, features=("x",), **settings):
    return feed(decoder_for(features, **settings), records)


def rows(batch):
    return np.hstack([batch.x.values, batch.y]).tolist()


def texts(column):
    return [column.labels[code] for code in column.codes]


def reasons(batch):
    return [reject.reason for reject in batch.rejects]
