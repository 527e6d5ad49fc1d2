import pytest

from streamreg.errors import UsageError
from streamreg.sources.formats import FormatOptions
from tests.sources.formats.records import decode, reasons, rows, texts

COLUMNS = {"columns": ("name", "x", "y")}


def test_lines_are_read_by_the_named_columns():
    lines = [b"\xef\xbb\xbfname,x,y\r\n", b"a,1,2\r\n", b'"b,\n""c""","3",4', b"a, 5 ,6"]
    batch = decode(lines, ("x", "name"), options=COLUMNS)
    assert rows(batch) == [[1, 2], [3, 4], [5, 6]]
    assert texts(batch.x.text["name"]) == ["a", 'b,\n"c"', "a"]
    assert batch.ignored == {"header": 1}


@pytest.mark.parametrize("line", [b"a,1", b"a,1,2,3", b'"a,1,2', b"a,1\n,2", b"\xff,1,2"])
def test_a_malformed_line_costs_no_other(line):
    batch = decode([line, b"a,1,2"], options=COLUMNS)
    assert (batch.offsets.tolist(), reasons(batch)) == ([101], ["undecodable"])


def test_numeric_columns_are_chosen_with_any_delimiter():
    batch = decode([b"a;1;2", b"b;3;4"], None, choose=True, options=COLUMNS | {"delimiter": ";"})
    assert (batch.x.names, rows(batch)) == (("x",), [[1, 2], [3, 4]])


def test_a_name_that_is_not_a_column_is_refused_at_once():
    with pytest.raises(UsageError, match="Did you mean 'name'"):
        decode([], ("nam",), options=COLUMNS)


@pytest.mark.parametrize(
    "options",
    [
        {"format": "xml"},
        {"format": "csv"},
        {"format": "avro"},
        {"format": "json", "columns": ("a",)},
        {"columns": ("a", "a")},
        {"delimiter": "ab"},
    ],
)
def test_options_that_cannot_work_are_refused(options):
    with pytest.raises(UsageError):
        FormatOptions(**options)
