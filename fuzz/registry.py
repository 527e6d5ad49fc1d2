"""Records whose schemas are in a stand-in for the registry, on this machine."""

import threading

from streamreg.sources.source import Batch
from tests.sources.formats.records import decoder_for, feed
from tests.sources.formats.registry import Registry

REGISTRY = Registry()
threading.Thread(target=REGISTRY.serve_forever, daemon=True).start()
DECODER = decoder_for(options={"registry": REGISTRY.url}, settled=True)
_FRAMES: dict[str, bytes] = {}


def decoded(schema: str, kind: str, body: bytes) -> Batch:
    """The record's `x` and `y` as one row, or else one reject."""
    if schema not in _FRAMES:
        number = len(_FRAMES) + 1
        REGISTRY.answers[f"/schemas/ids/{number}"] = {"schema": schema, "schemaType": kind}
        _FRAMES[schema] = b"\0" + number.to_bytes(4)
    batch = feed(DECODER, [_FRAMES[schema] + body])
    assert len(batch.x) + len(batch.rejects) == 1
    return batch


def assert_row(batch: Batch, x, y) -> None:
    """By the manual's table of values, for cells that are numbers, booleans or None."""
    has_y = y is not None and y == y
    if x is None or not abs(x) <= 1e100 or (has_y and abs(y) > 1e100):
        assert batch.rejects, (x, y)
    else:
        assert not batch.rejects, batch.rejects
        found_x, found_y = batch.x.values.item(), batch.y.item()
        assert found_x == float(x)
        assert found_y == float(y) if has_y else found_y != found_y
