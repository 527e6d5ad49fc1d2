import csv
import io
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamreg.kernels.text.delimited import INTEGERS_ONLY, TEXT, Scanner
from streamreg.sources.files.numbers import read_number
from streamreg.sources.times import TimeReader


def scan(text, width=1, places=(0,), mark=None, time_slot=-1, day_first=None):
    data = text.encode()
    scanner = Scanner(
        data, len(data), ord(","), True, TimeReader(day_first=day_first).plain_dates()
    )
    marks = [mark or ord(".")] * len(places)
    return scanner.scan(width, range(width, width + 1), list(places), marks, time_slot, len(data))


def column(texts, **options):
    return scan("\n".join(texts) + "\n", **options)[0][:, 0]


def test_numbers_equal_pythons_to_the_last_bit():
    random = np.random.default_rng(0)
    doubles = (random.normal(size=20_000) * 10.0 ** random.integers(-140, 140, 20_000)).tolist()
    texts = [form % value for form in ("%r", "%.18e", "%+.9g") for value in doubles]
    texts += [f"{value:.{n % 18}f}" for n, value in enumerate(random.normal(size=20_000))]
    # Ties, their neighbours and the ends of the range.
    texts += [
        str((2**53 + odd) * 2**k + off) for odd in (1, 3) for k in range(10) for off in (-1, 0, 1)
    ]
    texts += ["4503599627370496.5", "5e-324", "1.7976931348623157e308", "1e999", "-0.0", "0e400"]
    texts += ["0.00000000000000000000123456789012345678"]
    assert column(texts).tobytes() == np.array([float(text) for text in texts]).tobytes()


def test_a_number_of_many_digits_is_exact_or_handed_back():
    random = np.random.default_rng(0)
    doubles = random.normal(size=5000) * 10.0 ** random.integers(-9, 25, 5000)
    ties = [(Decimal(x) + Decimal(np.nextafter(x, 0))) / 2 for x in doubles.tolist()]
    for numbers, least in (doubles, 0.99), (ties, 0):
        texts = [f"{number:{form}}" for number in numbers for form in (".22f", ".30e")]
        found = column(texts)
        read = ~np.isnan(found)
        assert read.mean() >= least
        assert found[read].tolist() == np.array(list(map(float, texts)))[read].tolist()


@given(st.integers(-(10**14), 10**14), st.sampled_from(["{}", "${}", "£{}", "{} €", "{}€"]))
def test_amounts_of_money_are_read_with_either_mark(cents, form):
    text = '"' + "-" * (cents < 0) + form.format(f"{abs(cents) / 100:,.2f}") + '"'
    assert column([text]) == cents / 100
    assert column([text.translate(str.maketrans(",.", ".,"))], mark=ord(",")) == cents / 100


@pytest.mark.parametrize("mark", [".", ",", None])
def test_any_cell_that_is_read_has_the_value_of_the_slow_reader(mark):
    pieces = ["", "-", "+", "$", "€", " ", "0", "12", "345", ".", ",", ",678", ".678"]
    texts = sorted({"".join(some) for some in product(pieces, repeat=4)} - {""})
    found = column([f'"{text}"' for text in texts], mark=ord(mark) if mark else INTEGERS_ONLY)
    for text, value in zip(texts, found.tolist(), strict=True):
        assert np.isnan(value) or {value} == {read_number(text, m) for m in mark or ".,"}, text


@pytest.mark.parametrize(
    "text", ["1e", "-", ".", "1.2.3", "1 2", "0x1", "1" * 20, "1e10000", "--1"]
)
def test_what_is_not_a_plain_number_is_handed_back(text):
    values, _, cells, _ = scan(text + "\n")
    assert np.isnan(values[0, 0])
    assert cells.tolist() == [[0, 0, 0, len(text)]]


@pytest.mark.parametrize(
    ("pattern", "day_first"),
    [("%Y-%m-%dT%H:%M:%S", None), ("%d.%m.%Y %H:%M:%S", True), ("%m/%d/%Y %H:%M:%S", False)],
)
def test_times_equal_datetimes(pattern, day_first):
    moments = [datetime(1900, 1, 1, tzinfo=UTC) + timedelta(37 * n, 7 * n) for n in range(2900)]
    moments = [moment for moment in moments if (moment.month, moment.day) != (2, 29)]
    texts = [moment.strftime(pattern) for moment in moments]
    seconds = column(texts, time_slot=0, day_first=day_first)
    assert seconds.tolist() == [moment.timestamp() for moment in moments]


def test_a_date_that_is_wrong_or_in_doubt_is_handed_back():
    texts = ["2023-02-29", "2024-04-31", "2024-01-01 24:30", "01/02/2024", "2024-01-01 13:00 PM"]
    assert np.isnan(column(texts, time_slot=0)).all()


@given(
    st.lists(st.lists(st.text('ab1,"\n\r', max_size=5), min_size=9, max_size=9), min_size=1),
    st.sets(st.integers(0, 8), min_size=1, max_size=2),
)
def test_cells_are_those_that_the_csv_module_wrote(rows, places):
    rows = [[*row[:4], "x", *row[5:]] for row in rows]
    csv.writer(file := io.StringIO()).writerows(rows)
    text, places = file.getvalue(), sorted(places)
    _, records, cells, firsts = scan(text, 9, places, TEXT)
    spans = [text[left:right] for _, _, left, right in cells]
    found = [span[1:-1].replace('""', '"') if span[:1] == '"' else span for span in spans]
    assert found == [row[place] for row in rows for place in places]
    assert [spans[first] for first in firsts] == spans
    assert records[-1, 2] == len(text.splitlines())


def test_data_that_does_not_end_a_line_is_refused():
    with pytest.raises(ValueError, match="whole lines"):
        Scanner(b"1,2", 3, ord(","), True, TimeReader().plain_dates())
