"""The CSV kernel, against the `csv` module, `float` and the general reader of times."""

import csv
import io
import math
import re

from fuzz.choices import Choices
from streamreg.kernels.text.delimited import TEXT, Scanner
from streamreg.sources.times import TimeReader

SEEDS = [
    b'\0\2\7\0\0\0\0\0\0\0001.5,"a ""b""\nc",-3e2\r\n\n4, "5",6\n',
    b"\1\1\3\0\0\1\1\0\0002024-01-31T10:00:00.5+01:00;2\n31.1.2024 10:00Z;3\n",
    b"\1\1\3\0\1\0\0\0\0-$1,234.5;1.234,5 \xe2\x82\xac\n",
    b"\0\13\1\0\0\0\0\0" + b"1,22,333,4,,x y,7,8,9,10,11,12\n" * 2,
]


def number(cell: str, mark: str) -> float:
    """Without its currency, and without the signs between groups of three digits."""
    text = re.sub("[$€£¥₹]", "", cell.encode("latin-1").decode()).strip(" ")
    group = ",."[mark == ","]
    if re.match(rf"-?[1-9]\d{{0,2}}([{group}]\d{{3}})+(?![\d{group}])", text):
        text = text.replace(group, "")
    assert group not in text, cell
    return float(text.replace(mark, "."))


def unquoted(span: str, delimiter: str) -> str:
    return "".join(*csv.reader([span], delimiter=delimiter))


def check(data: bytes) -> None:
    choose = Choices(data)
    delimiter, width = choose.pick(*",;\t| "), 1 + choose.below(16)
    used = choose.below(256)
    places = [k for k in range(width) if used >> (k % 8) & 1] or [width - 1]
    marks = [choose.pick(ord("."), ord(","), TEXT) for _ in places]
    time_slot, times = choose.pick(-1, 0), TimeReader(day_first=choose.pick(None, True, False))
    final, most = not choose.rarely(), choose.pick(1000, 1, 2)
    lines = choose.rest() + b"\n"
    scanner = Scanner(lines, len(lines), ord(delimiter), final, times.plain_dates())
    sizes = range(width, width + 1)
    values, records, cells, firsts = scanner.scan(width, sizes, places, marks, time_slot, most)

    text = lines.decode("latin-1")
    spans = {(row, slot): text[left:right] for row, slot, left, right in cells.tolist()}
    keyed = [(slot, span) for (_, slot), span in spans.items()]
    assert firsts.tolist() == [keyed.index(key) for key in keyed]
    for start, _, line, _ in records.tolist():
        assert line == len(lines[:start].splitlines())

    padded = delimiter != " "
    file = io.StringIO(text, newline="")
    try:
        rows = list(csv.reader(file, delimiter=delimiter, skipinitialspace=padded, strict=True))
    except csv.Error:
        return
    rows = [row for row in rows if any(row)]
    if text.count("\n") + text.count("\r") > 200 or any(
        len(row) != width and re.search("[\r\n]", "".join(row)) for row in rows
    ):
        return  # By design, such quotes count as stray.
    if any(re.search("[\r\n]", "".join(row)) for row in rows) and any(
        line.count(delimiter) == width - 1 and line.count('"') and re.search(r"\d", line)
        for line in re.split("[\r\n]", text)
    ):
        return  # So may those whose lines are each a row.
    assert len(values) == min(len(rows), most), text
    for i, row in enumerate(rows[:most]):
        assert records[i, 3] == (0 if len(row) == width else len(row)), text
        for slot, place in enumerate(places if len(row) == width else ()):
            cell, value = row[place], values[i, slot]
            if math.isnan(value):
                assert unquoted(spans[i, slot], delimiter) == cell, text
            elif slot == time_slot and not re.fullmatch(r"-?\d*[.,]?\d*([eE][-+]?\d+)? *", cell):
                assert abs(value - times.seconds(cell)) < 4e-6, cell
            else:
                assert value.hex() == number(cell, chr(marks[slot])).hex(), cell
