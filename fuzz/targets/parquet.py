"""A Parquet file from pyarrow gives the values that were written, also from a position. A damaged
one is read or clearly refused."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from io import BytesIO
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pyarrow.parquet import write_table

from fuzz.choices import Choices, random_seeds
from fuzz.damage import damaged
from streamreg.errors import StreamregError
from streamreg.sources.files import iter_file, parquet  # noqa: F401  (to be instrumented)

PATH = Path("fuzzed.parquet")
SEEDS = random_seeds(40, 30)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Each type, what it holds for a small whole number, and the number that this stands for.
TYPES = [
    *((kind, int, int) for kind in (pa.int8(), pa.uint16(), pa.int64(), pa.uint64())),
    *((kind, lambda n: n / 8, lambda n: n / 8) for kind in (pa.float32(), pa.float64())),
    (pa.bool_(), lambda n: n % 2 == 1, lambda n: n % 2),
    (pa.decimal128(9, 2), lambda n: Decimal(n) / 4, lambda n: n / 4),
    (pa.string(), lambda n: f"{n}.5", lambda n: n + 0.5),
    (pa.dictionary(pa.int8(), pa.string()), str, int),
    (pa.date32(), lambda n: date(1970, 1, 1) + timedelta(n), lambda n: 86_400 * n),
    (pa.duration("ms"), lambda n: timedelta(seconds=n), int),
    *(
        (pa.timestamp(unit, zone), lambda n: EPOCH + timedelta(n), lambda n: 86_400 * n)
        for unit, zone in (("ms", None), ("ns", "Asia/Tokyo"), ("us", "+05:30"))
    ),
]


def rows(**options):
    return iter_file(PATH, target="y", features=["a"], on_bad="skip", **options)


def check(data: bytes) -> None:
    choose = Choices(data)
    kind, cell, meaning = choose.pick(*TYPES)
    numbers = choose.generator().integers(0, 100, choose.pick(4, 30, 300)).tolist()
    numbers = [None if k > 2 and n % 7 == 0 else n for k, n in enumerate(numbers)]
    columns = {
        "a": pa.array([None if n is None else cell(n) for n in numbers], kind),
        "unused": [[k] for k in range(len(numbers))],
        "y": range(len(numbers)),
    }
    write_table(
        pa.table(columns),
        file := BytesIO(),
        row_group_size=choose.pick(1000, 3, 50),
        compression=choose.pick("none", "snappy", "zstd", "gzip"),
        use_dictionary=choose.pick(False, True),
        data_page_version=choose.pick("1.0", "2.0"),
        store_schema=choose.pick(False, True) or kind == pa.duration("ms"),
    )
    if choose.below(2):
        PATH.write_bytes(damaged(file.getvalue(), choose))
        try:
            found = list(rows())
        except StreamregError:
            return
        # Parquet has no checksum, so only what the numbers are like can be checked.
        cells = [cell for x, y in found for cell in (x["a"], y)]
        assert all(isinstance(cell, str) or abs(cell) <= 1e100 for cell in cells)
        return
    PATH.write_bytes(file.getvalue())
    first = rows()
    head, position = list(islice(first, 1 + choose.below(9))), first.position
    first.close()
    expected = [({"a": meaning(n)}, k) for k, n in enumerate(numbers) if n is not None]
    assert head + list(rows(start=position)) == expected
