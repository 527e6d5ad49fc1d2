import gzip
import logging
from datetime import UTC, datetime

import pytest

from streamreg.errors import StreamregError, UsageError

CLEAN = "a,b,y\n1.5,1200,3\n-2.25,35000,4.5\n0.125,7,-1\n"
X = [{"a": 1.5, "b": 1200}, {"a": -2.25, "b": 35000}, {"a": 0.125, "b": 7}]
Y = [3, 4.5, -1]

FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "bars": CLEAN.replace(",", "|"),
    "bom": "\ufeff" + CLEAN,
    "bom before a quote": '\ufeff"a"' + CLEAN[1:],
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "title": "Sales, by week\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "title with a stray quote": '"Sales of 5 pipes\n' + CLEAN,
    "export details": "Exported,2024-01-05\nTarget,y\n\n" + CLEAN,
    "comments": "# made by a logger\n# version 2\n" + CLEAN,
    "group names": "Inputs,,Output\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "unnamed trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing commas on rows only": "a,b,y\n" + CLEAN[6:].replace("\n", ",\n"),
    "trailing commas on the header only": "a,b,y,,\n" + CLEAN[6:],
    "index column": ",a,b,y\n0,1.5,1200,3\n1,-2.25,35000,4.5\n2,0.125,7,-1\n",
    "index read back by pandas": "Unnamed: 0,a,b,y\n0,1.5,1200,3\n1,-2.25,35000,4.5\n2,0.125,7,-1",
    "index as pandas puts it in Parquet": "a,b,y,__index_level_0__\n"
    + CLEAN[6:].replace("\n", ",7\n"),
    "padding": CLEAN.replace(",", " , "),
    "quotes": "".join(f'"{line}"\n'.replace(",", '","') for line in CLEAN.split()),
    "thousands commas": 'a,b,y\n1.5,"1,200",3\n-2.25,"35,000",4.5\n0.125,7,-1\n',
    "thousands points": "a;b;y\n1,5;1.200;3\n-2,25;35.000;4,5\n0,125;7;-1\n",
    "thousands spaces": "a;b;y\n1,5;1\u00a0200;3\n-2,25;35\u202f000;4,5\n0,125;7;-1\n",
    "thousands apostrophes": "a;b;y\n1.5;1'200;3\n-2.25;35'000;4.5\n0.125;7;-1\n",
    "quoted decimal commas": 'a,b,y\n"1,5",1200,3\n"-2,25",35000,"4,5"\n"0,125",7,-1\n',
    "signs": "a,b,y\n+1.5,$1200,3.\n(2.25),３５０００,45E-1\n.125,7 €,−1\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "two gzip members": gzip.compress(CLEAN[:12].encode()) + gzip.compress(CLEAN[12:].encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_files_rows(read, write, form):
    result = read(write(FORMS[form]))
    assert (result.x, result.y, result.rejects) == (X, Y, [])


def test_names_may_differ_in_case_and_padding_unless_one_is_exact(read, write):
    assert read(write(" A ,B,  Y\n" + CLEAN[6:]), features=("a", "b")).x == X
    assert read(write("T,t,y\n1,2,3\n"), features=("t",)).x == [{"t": 2}]


def test_a_name_that_two_columns_have_is_refused(read, write):
    with pytest.raises(UsageError, match="'a' as column 1 and again as column 2"):
        read(write("a,a,y\n1,2,3\n"))


def test_a_header_cell_may_hold_a_line_break(read, write):
    result = read(write('"speed\n(km/h)",y\n1,2\n'), features=("speed (km/h)",))
    assert (result.x, result.lines) == ([{"speed (km/h)": 1}], [3])


def test_files_may_order_and_spell_their_columns_differently(read, write):
    result = read([write(CLEAN), write("Y;note;B;A\n9;hi;8;7,5\n", "second.csv")])
    assert (result.x, result.y) == ([*X, {"a": 7.5, "b": 8}], [*Y, 9])


@pytest.mark.parametrize("word", ["", "NA", "n/a", "#N/A", "NaN", "null", "None", "-", '""', "\\N"])
def test_a_missing_target_is_unlabelled_and_a_missing_feature_is_rejected(read, write, word):
    result = read(write(f"a,y\n1,{word}\n{word},2\n3,4\n"))
    assert (result.x, result.y) == ([{"a": 1}, {"a": 3}], [None, 4])
    assert result.reasons == [(3, "missing a")]


def test_true_and_false_are_numbers(read, write):
    result = read(write("a,y\nTRUE,1\nfalse,2\nTrue,3\n"))
    assert result.x == [{"a": 1}, {"a": 0}, {"a": 1}]


@pytest.mark.parametrize(("delimiter", "late"), [(",", "2.5"), (";", "2,5"), (";", "2.5")])
def test_integers_may_turn_into_decimals_late(read, write, delimiter, late):
    text = "a;y\n" + "1;2\n" * 3000 + "LATE;3\n"
    result = read(write(text.replace(";", delimiter).replace("LATE", late)))
    assert (result.x[-1], result.rejects) == ({"a": 2.5}, [])


@pytest.mark.parametrize(
    ("text", "point", "comma"), [("a;y\n1.200;3\n", 1.2, 1200), ('a,y\n"1,200",3\n', 1200, 1.2)]
)
def test_a_number_with_two_readings_asks_for_the_decimal_mark(read, write, text, point, comma):
    with pytest.raises(UsageError, match=r"data.csv:2: '1.200' is .*--decimal"):
        read(write(text))
    assert read(write(text), options={"decimal": "."}).x == [{"a": point}]
    assert read(write(text), options={"decimal": ","}).x == [{"a": comma}]


def test_a_late_number_settles_the_earlier_ones(read, write, small_chunks):
    result = read(write("a;y\n" + "1.200;3\n" * 40 + "2,5;3\n"))
    assert [x["a"] for x in result.x] == [1200] * 40 + [2.5]


def test_a_stray_decimal_comma_is_rejected_and_changes_no_other_row(read, write):
    result = read(write('a,y\n1.25,1\n"1,5",2\n2.5,3\n1.200,4\n'))
    assert [x["a"] for x in result.x] == [1.25, 2.5, 1.2]
    assert result.reasons == [(3, "unreadable a")]


@pytest.mark.parametrize(
    "spellings",
    [
        ("2024-02-01 15:04", "2024-02-13T15:04:00Z"),
        ("2024-02-01T16:04:00+01:00", "2024/2/13 15:04"),
        ("01/02/2024 15:04", "13/02/2024 15:04"),
        ("2/1/2024 3:04 PM", "2/13/2024 3:04 PM"),
        ("01.02.2024 15:04:00", "13.02.2024 15:04:00"),
        ("1 Feb 2024 15:04", '"February 13, 2024 15:04"'),
        ("1706799840", "1707836640000"),
    ],
)
def test_the_usual_spellings_of_a_time_agree(read, write, spellings, small_chunks):
    first, last = spellings
    result = read(write("t,a,y\n" + f"{first},1,2\n" * 9 + f"{last},1,2\n" * 9), time="t")
    expected = [datetime(2024, 2, day, 15, 4, tzinfo=UTC).timestamp() for day in (1, 13)]
    assert result.t == [expected[0]] * 9 + [expected[1]] * 9


def test_dates_that_never_show_their_order_ask_for_it(read, write):
    path = write("t,a,y\n01/01/1970,1,2\n02/01/1970,1,2\n")
    with pytest.raises(UsageError, match=r"data.csv:3: '02/01/1970' .* --day-first"):
        read(path, time="t")
    assert read(path, time="t", options={"day_first": True}).t == [0, 86_400]
    assert read(path, time="t", options={"day_first": False}).t == [0, 31 * 86_400]
    assert read(path, time="t", options={"time_format": "%d/%m/%Y"}).t == [0, 86_400]


def test_dates_in_both_orders_are_refused(read, write):
    with pytest.raises(UsageError, match="'13/01/2024' has its day first and '01/14/2024'"):
        read(write("t,a,y\n13/01/2024,1,2\n01/14/2024,1,2\n"), time="t")


@pytest.mark.parametrize(
    ("cell", "time_format"), [("45296", "excel"), ("20240105", "%Y%m%d"), ("05012024", "%d%m%Y")]
)
def test_a_date_written_as_a_number_is_not_taken_for_seconds(read, write, cell, time_format):
    path = write(f"t,a,y\n{cell},1,2\n")
    with pytest.raises(UsageError, match=f"--time-format {time_format}"):
        read(path, time="t")
    assert read(path, time="t", options={"time_format": time_format}).t == [1704412800]


@pytest.mark.parametrize(
    ("last", "reason"),
    [
        ("1,2", "wrong number of cells"),
        ("1,2,3,4\n", "wrong number of cells"),
        ('1,2,"3', "undecodable"),
        ("1,2,3e", "unreadable y"),
        ("1,2,1e999\n", "out of range y"),
    ],
)
def test_a_ragged_or_cut_off_last_line_is_rejected_alone(read, write, last, reason):
    result = read(write(CLEAN + last))
    assert (result.x, result.reasons) == (X, [(5, reason)])
    assert result.rejects[0].raw == last.strip().encode()


@pytest.mark.parametrize("end", ["\n", ",\n"])
def test_an_unquoted_comma_cannot_shift_cells_into_an_empty_column(read, write, end):
    result = read(write("a,y,note\n" + end.join(["1,2,", "1,200,3,", "4,5,", ""])))
    assert (result.y, result.reasons) == ([2, 5], [(3, "wrong number of cells")])


def test_numbers_may_be_names_but_a_row_of_data_is_no_header(read, write):
    text = "Yearly\n\nland,2019,2020\nNO,1,2\nSE,3,4\n"
    assert read(write(text), targets=("2020",)).y == [2, 4]
    with pytest.raises(UsageError, match="no column '3'"):
        read(write("1,2\n3,4\n5,6\n"), targets=("3",))


def test_a_stray_quote_costs_only_its_line(read, write):
    text = 'note,a,y\n"open,1,1\nfine,2,2\n"a, b",3,3\n5" pipe,4,4\n"two\nlines",5,5\n"x"y,6,6\n'
    result = read(write(text), features=("note", "a"))
    assert [x["note"] for x in result.x] == ["fine", "a, b", '5" pipe', "two\nlines", '"x"y']
    assert (result.lines, result.reasons) == ([3, 4, 5, 6, 8], [(2, "undecodable")])


def test_two_stray_quotes_that_may_hide_rows_are_pointed_out(read, write, caplog):
    assert read(write('a,note,y\n1,"one\ntwo",1\n')).y == [1]
    assert "quotes join" not in caplog.text
    assert read(write('a,note,y\n1,"big,NA\nNA,small,NA\nNA,5",3\n')).y == [3]
    assert "data.csv:2: quotes join 3 lines" in caplog.text


def test_a_row_of_units_and_a_row_of_totals_are_rejected(read, write):
    result = read(write("day,a,y\n,kg,EUR\nMon,1,2\nTue,3,4\nTotal,4,6\n"))
    assert (result.y, result.reasons) == ([2, 4], [(2, "unreadable a"), (5, "totals row")])


@pytest.mark.parametrize("rows", [4, 23, 24, 25, 26])
@pytest.mark.parametrize("chunks", ["small_chunks", "write"])
def test_a_closing_row_of_sums_is_rejected_without_a_word_on_it(read, write, request, chunks, rows):
    request.getfixturevalue(chunks)
    table = [(10 + n % 3, 2.5 + n % 2) for n in range(rows)]
    a, y = map(sum, zip(*table, strict=True))
    text = "a,y\n" + "".join(f"{one},{other}\n" for one, other in table) + ",\n"
    assert read(write(f"{text}{a},{y}\n")).reasons == [(rows + 3, "totals row")]
    assert len(read(write(f"{text}{a},{y + 1}\n")).y) == rows + 1


def test_small_numbers_that_happen_to_add_up_are_a_row(read, write):
    assert read(write("a,y\n1,0\n0,1\n1,1\n2,2\n")).y == [0, 1, 1, 2]


def test_a_dash_with_a_currency_is_zero(read, write):
    result = read(write("a,y\n $1.50 ,1\n $-   ,2\n$ -,3\n-   €,4\n-,5\n"))
    assert ([x["a"] for x in result.x], result.reasons) == ([1.5, 0, 0, 0], [(6, "missing a")])


def test_numpys_commented_header_names_its_first_column(read, write):
    assert read(write("# " + CLEAN), features=("a", "b")).x == X
    assert read(write("# of rooms,y\n1,2\n")).x == [{"# of rooms": 1}]


def test_rows_with_rs_names_say_so(read, write):
    path = write('"a","y"\n"1",5,6\n"2",7,8\n')
    assert "row.names=FALSE" in read(path, features=("a",)).rejects[0].detail
    with pytest.raises(UsageError, match=r"row\.names=FALSE"):
        read(path)


def test_six_digit_dates_are_not_taken_for_seconds_but_a_count_of_seconds_is(read, write):
    with pytest.raises(UsageError, match="--time-format %y%m%d"):
        read(write("t,a,y\n200131,1,2\n200201,1,2\n"), time="t")
    assert read(write("t,a,y\n200131,1,2\n200132,1,2\n"), time="t").t == [200131, 200132]


def test_totals_are_found_above_a_footer(read, write, small_chunks):
    result = read(write("day,a,y\nMon,1,2\nTOTAL,1,2\nAverage,1,2\nSource: us,,\n"))
    assert (result.y, [line for line, _ in result.reasons]) == ([2], [3, 4, 5])


def test_a_column_that_only_a_later_file_has_is_pointed_out(read, write, caplog):
    result = read([write("a,y\n1,2\n"), write("a,b,y\n3,4,5\n", "later.csv")])
    assert result.x == [{"a": 1}, {"a": 3}]
    assert "later.csv, as the first file lacks it: b" in caplog.text


def test_total_is_a_value_like_any_other_if_other_rows_have_it(read, write):
    assert read(write("firm,a,y\nTotal,1,2\nShell,3,4\nTotal,5,6\n")).y == [2, 4, 6]


def test_numbers_with_a_unit_do_not_become_categories(read, write):
    path = write("a,y\n12 kg,1\n13.5 kg,2\n")
    with pytest.raises(UsageError, match="a unit in the cells of a, as in '12 kg'"):
        read(path, features=("a",))
    assert read(path, features=("a",), categorical=("a",)).x[0] == {"a": "12 kg"}


def test_joined_files_are_read_only_if_their_headers_agree(read, write):
    result = read(write(CLEAN + "\ufeff" + CLEAN))
    assert (result.x, result.rejects, result.ignored) == (X + X, [], [("repeated header", 1)])
    with pytest.raises(StreamregError, match=r"data\.csv:5 is a second header"):
        read(write(CLEAN + "b,a,y\n1,2,3\n"))


def test_spellings_of_one_category_are_one_category(read, write):
    text = "c,hr,y\nMalm\u00f6,1,1\n Malmo\u0308 ,1.0,2\nMalm\u00f6\0,2,3\nOslo,NA,4\n,2,5\n"
    result = read(write(text), features=("c", "hr"), categorical=("hr",))
    assert result.x == [{"c": "Malmö", "hr": hr} for hr in "112"]
    assert result.reasons == [(5, "missing hr"), (6, "missing c")]


@pytest.mark.parametrize(("label", "told"), [("NA", "'NA' is a category"), ("eu", "'EU' and 'eu'")])
def test_a_doubtful_category_is_kept_and_pointed_out(read, write, caplog, label, told):
    with caplog.at_level(logging.WARNING):
        result = read(write(f"c,y\nEU,1\n{label},2\n"), features=("c",))
    assert result.x == [{"c": "EU"}, {"c": label}]
    assert told in caplog.text


@pytest.mark.parametrize(
    "later", ["c,y\neu,2\nEu,3\n", '{"c": "eu", "y": 2}\n{"c": "Eu", "y": 3}\n']
)
def test_a_lookalike_in_a_later_file_is_pointed_out_once(read, write, caplog, later):
    paths = [write("c,y\nEU,1\nUS,1\n", "first"), write(later, "later")]
    with caplog.at_level(logging.WARNING):
        read(paths, features=("c",))
    assert caplog.messages == [f"{paths[1]}: in c, 'EU' and 'eu' are two categories"]


@pytest.mark.parametrize(("categories", "warnings"), [(1999, 1), (2000, 0)])
def test_only_so_many_categories_are_watched(read, write, caplog, categories, warnings):
    first = write("c,y\n" + "".join(f"k{k},1\n" for k in range(categories)), "first")
    with caplog.at_level(logging.WARNING):
        read([first, write("c,y\nK0,1\n")], features=("c",))
    assert len(caplog.messages) == warnings


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_read_when_named_and_never_guessed(read, write, encoding):
    path = write("größe,c,y\n1,Malmö,2\n".encode(encoding))
    with pytest.raises(UsageError, match=r"not utf-8 text.*--encoding"):
        read(path)
    result = read(path, features=("größe", "c"), options={"encoding": encoding})
    assert result.x == [{"größe": 1, "c": "Malmö"}]
    assert result.raw == ["1,Malmö,2".encode(encoding)]


def test_a_category_in_another_encoding_is_rejected_with_the_cure(read, write):
    result = read(write(b"c,y\nOslo,1\nMalm\xf6,2\n"), features=("c",))
    assert result.x == [{"c": "Oslo"}]
    assert "--encoding" in result.rejects[0].detail


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\x03\x04 and so on", "workbook"),
        ('[{"a": 1, "y": 2}]', "one JSON array"),
        ('[\n  {"a": 1, "y": 2}\n]', "one JSON array"),
        ("1,2,3\n4,5,6\n", "no column 'y'"),
        ("a,y\n1,low\n2,high\n3,low\n", "text in the target y"),
        ("a,y\n1,5,2,5\n2,5,3,5\n", "has the 2 cells of its header"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut off or damaged"),
        (b"PAR1\x15\x00 and no more", "not a whole Parquet file"),
    ],
)
def test_what_cannot_be_read_names_the_cause(read, write, content, cause):
    with pytest.raises(StreamregError, match=cause):
        read(write(content))
