"""What a spreadsheet or a report holds beside its table."""

import numpy as np
import pytest

from streamreg.errors import StreamregError, UsageError

TABLE = "x,y\n" + "".join(f"{n}.5,{2 * n + 1}\n" for n in range(12))
Y = [2 * n + 1 for n in range(12)]
by_chunk = pytest.mark.parametrize("chunks", ["small_chunks", "write"])


@by_chunk
@pytest.mark.parametrize(
    ("between", "line"),
    [
        ("\nYearly figures\nx,y\n", 16),
        ("Yearly figures,\nx,y\n", 15),
        (",\n2024\n\nX,Y\n", 17),
        ("\nyear,total\n", 15),
        ("Total,\n\nBy year\nyear,total\n,EUR\n", 17),
    ],
)
def test_a_second_table_stops_the_run_at_its_line(read, write, request, chunks, between, line):
    request.getfixturevalue(chunks)
    with pytest.raises(StreamregError, match=rf"data\.csv:{line} is the header of a second table"):
        read(write(f"{TABLE}{between}1,-5\n2,-10\n"))


def test_a_second_table_is_seen_across_a_restart(read, write):
    position = read(write(first := TABLE + "\nYearly\nx,y\n")).source.position()
    with pytest.raises(StreamregError, match=":16 is the header of a second"):
        read(write(first + "1,-5\n"), start=position)


@by_chunk
@pytest.mark.parametrize(
    "form",
    [
        "{table}",
        "\ufeff{table}\n",
        "{table}NA,NA\n",
        "{table}7\n",
        "Sales\nExported,2024-01-0{n}\n\n{table}",
        "Sales\n{table}\nSource: the shop\n",
    ],
)
def test_joined_files_are_one_table(read, write, request, chunks, form):
    request.getfixturevalue(chunks)
    result = read(write("".join(form.format(table=TABLE, n=n) for n in (1, 2, 3))))
    assert (result.y, sum(count for _, count in result.ignored)) == (Y * 3, 2)


@pytest.mark.parametrize("odd", ["\nSource:,the shop\n", "oops,what\n1,1\n", "\nERR,ERR\n1,1\n"])
def test_a_footer_or_a_bad_row_is_no_second_table(read, write, odd):
    result = read(write(TABLE + odd))
    assert (result.y[:12], len(result.rejects)) == (Y, 1)


def grouped(label, groups=3, summed=np.sum, above=False):
    """Returns the text, and the targets of its true rows."""
    x = np.random.default_rng(0).integers(10, 99, (groups, 5)) / 2
    text = "shop,x,y\n"
    for number, group in enumerate(x):
        rows = "".join(f"s{number},{one},{2 * one + 50}\n" for one in group)
        total = f"{label.format(number)},{summed(group):.2f},{summed(2 * group + 50):.2f}\n"
        text += total + rows if above else rows + total
    return text, (2 * x + 50).ravel().tolist()


@by_chunk
@pytest.mark.parametrize(
    "form",
    [
        {"label": "Total"},
        {"label": "Subtotal", "groups": 1},
        {"label": "s{} Total"},
    ],
)
def test_subtotals_are_rejected(read, write, request, chunks, form):
    request.getfixturevalue(chunks)
    text, y = grouped(**form)
    result = read(write(text))
    assert (result.y, {reason for _, reason in result.reasons}) == (y, {"totals row"})


def test_subtotals_of_mixed_signs_or_of_one_column_are_rejected(read, write):
    text = "c,x,y\n" + "a,1.5,3.2\nb,-1.2,-2.5\nTotal,0.3,0.7\n" * 2
    assert read(write(text)).y == [3.2, -2.5] * 2
    text = "c,y\n" + "a,51\nb,62\nc,70\nTotal,183\n" * 2
    assert read(write(text), features=("c",)).y == [51, 62, 70] * 2


def test_the_averages_of_groups_are_rejected(read, write):
    text, y = grouped("Average", summed=np.mean)
    assert read(write(text)).y == y


def test_subtotals_above_their_groups_and_a_grand_total_are_rejected(read, write):
    text, y = grouped("SUM", above=True)
    assert read(write(text)).y == y
    text, y = grouped("s{} Total")
    assert read(write(f"{text}Grand Total,1000,{sum(y)}\n")).y == y


def test_the_total_of_a_group_longer_than_the_head_is_rejected(read, write, monkeypatch):
    monkeypatch.setattr("streamreg.sources.files.csv.subtotals.HEAD_BYTES", 100)
    monkeypatch.setattr("streamreg.sources.files.stream.HEAD_BYTES", 100)
    text = "shop,x,y\n" + ("a,1,2\nb,2,4\n" * 500 + "Total,1500,3000\n") * 2 + "Total,3,6\n" * 2
    result = read(write(text))
    assert result.reasons == [(1002, "totals row"), (2003, "totals row")]


def test_a_restart_at_any_line_rejects_the_same_subtotals(read, write):
    text, y = grouped("Total")
    lines = text.splitlines(keepends=True)
    for cut in range(2, len(lines)):
        first = read(write("".join(lines[:cut])))
        assert first.y + read(write(text), start=first.source.position()).y == y


@pytest.mark.parametrize("label", ["", "Zwischensumme"])
def test_subtotals_with_no_known_label_stop_the_run(read, write, label):
    with pytest.raises(StreamregError, match=r"data\.csv:7 holds the totals .* line 13"):
        read(write(grouped(label)[0]))


@pytest.mark.parametrize("word", ["Total", "Average"])
def test_such_a_word_is_a_category_if_its_rows_sum_up_nothing(read, write, word):
    random = np.random.default_rng(1)
    rows = zip(
        random.choice([word, "b", "c", "d"], 300), *random.integers(1, 6, (2, 300)), strict=True
    )
    assert not read(write("c,x,y\n" + "".join(f"{c},{x},{y}\n" for c, x, y in rows))).rejects


def test_small_numbers_that_agree_with_such_a_word_by_chance_are_rows(read, write):
    for seed in range(40):
        random = np.random.default_rng(seed)
        rows = zip(
            random.choice(["Total", "a", "b"], 8), *random.integers(0, 4, (2, 8)), strict=True
        )
        text = "c,x,y\n" + "".join(f"{c},{x},{y}\n" for c, x, y in rows) + "a,1,1\n"
        assert not read(write(text)).rejects


GRADES = "grade,x,y\nGood,1,2\nPoor,9,18\nGood,2,4\n"


def test_a_closing_average_is_rejected_only_if_it_holds_the_means(read, write):
    assert read(write(GRADES + "Average,7,14\n")).y == [2, 18, 4, 14]
    assert read(write(GRADES + "Average,4,8\n")).reasons == [(5, "totals row")]


@pytest.mark.parametrize("last", ["Average,7,14", "Average,4,8", "Total,7,14"])
@pytest.mark.parametrize("end", ["\n", "\r\n", ""])
def test_a_row_that_seemed_to_close_a_growing_file_is_learned_once(read, write, last, end):
    first = read(write(GRADES + last + end))
    same = read(write(GRADES + last + (end or "\n") + "\n"), start=first.source.position())
    path = write(GRADES + last + (end or "\n") + "\nPoor,3,6\n")
    grown = read(path, start=same.source.position())
    assert first.y + same.y + grown.y == [2, 18, 4, float(last.split(",")[2]), 6]
    assert read(path, start=grown.source.position()).y == []


def test_true_totals_stay_out_when_the_file_grows(read, write):
    first = read(write(text := GRADES + "Total,12,24\n"))
    assert first.y + read(write(text + "Poor,3,6\n"), start=first.source.position()).y == [
        2,
        18,
        4,
        6,
    ]


@by_chunk
@pytest.mark.parametrize("delimiter", ["\t", "|", ",", "   "])
def test_points_that_may_part_thousands_ask_for_the_mark(read, write, request, chunks, delimiter):
    request.getfixturevalue(chunks)
    text = "x;y\n" + "".join(f"{x};{20 * x:,}\n".replace(",", ".") for x in range(21, 81))
    path = write(text.replace(";", delimiter))
    with pytest.raises(UsageError, match=r"data\.csv:31: '1\.000' .*--decimal"):
        read(path)
    assert read(path, options={"decimal": ","}).y == list(range(420, 1620, 20))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("980 990 1.000 1.000.000", [980, 990, 1000, 1e6]),
        ("1.000 1.020 2.500", [1, 1.02, 2.5]),
        ("2 3 1.125 4.375", [2, 3, 1.125, 4.375]),
        ("0 1.020 0 -999", [0, 1.02, 0, -999]),
    ],
)
def test_a_column_that_shows_what_its_points_are_is_not_asked_about(read, write, cells, values):
    assert read(write("x\ty\n" + "".join(f"1\t{cell}\n" for cell in cells.split()))).y == values


@by_chunk
@pytest.mark.parametrize("delimiter", ["\t", ","])
@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("apart", [1, 20])
def test_two_stray_quotes_hide_no_rows(read, write, request, chunks, delimiter, place, apart):
    request.getfixturevalue(chunks)
    items = [
        "item",
        *['"Best' if n == 3 else '12"' if n == 3 + apart else "plain" for n in range(30)],
    ]
    rows = [["x", "y"], *([f"{n}.5", str(n)] for n in range(30))]
    lines = [[*row[:place], item, *row[place:]] for row, item in zip(rows, items, strict=True)]
    path = write("".join(delimiter.join(line) + "\r\n" for line in lines))
    result = read(path, features=("x", "item"))
    assert ([x["item"] for x in result.x], result.y) == (items[1:], list(range(30)))


def test_an_address_of_two_lines_is_one_cell(read, write):
    result = read(
        write('x,y,to\n1,2,"Flat 1\n12, High St, Oslo"\n3,4,here\n'), features=("x", "to")
    )
    assert [x["to"] for x in result.x] == ["Flat 1\n12, High St, Oslo", "here"]


ALIGNED = "   19.8    39.6\n    9.6   -19.2  \n\n  3.1e1\t 6\n"
ROWS = ([{"x": 19.8}, {"x": 9.6}, {"x": 31}], [39.6, -19.2, 6])


@pytest.mark.parametrize(
    "above", ["", "\ufeff", "  x  y\n", "# x y\n", "  a  b\n", "My own data\n\n"]
)
@pytest.mark.parametrize("delimiter", [None, ",", ";", "\t"])
def test_columns_name_a_files_cells_with_or_without_a_header(read, write, above, delimiter):
    text = ALIGNED
    if delimiter:
        text = "".join(delimiter.join(line.split()) + "\n" for line in text.splitlines())
        above = above.replace("x  y", f"x{delimiter}y").replace("a  b", f"a{delimiter}b")
    result = read(write(above + text), options={"columns": ["x", "y"]})
    assert (result.x, result.y, result.rejects) == (*ROWS, [])


@pytest.mark.parametrize("header", ["  x    y\n", "# x y\n", "Some data\n\nx y\n"])
def test_aligned_columns_under_a_header_need_no_option(read, write, header):
    result = read(write(header + ALIGNED + "1\n"))
    assert (result.x, result.y) == ROWS
    assert [reject.reason for reject in result.rejects] == ["wrong number of cells"]


def test_aligned_text_may_be_quoted_and_its_columns_passed_over(read, write):
    text = "".join(f' {n}  1 2  3 4   5 {2 * n}\t"ford  torino"\n' for n in range(3))
    options = {"columns": ["x", *"abcde", "y", "car"]}
    result = read(write(text), features=("x", "car"), options=options)
    assert (result.x[2], result.y) == ({"x": 2, "car": "ford  torino"}, [0, 2, 4])


def test_a_header_that_has_the_given_names_keeps_its_order(read, write):
    assert read(write("y,z,x\n1,2,3\n"), options={"columns": ["x", "y"]}).y == [1]


def test_columns_that_do_not_fit_the_rows_are_refused(read, write):
    with pytest.raises(UsageError, match="--columns has 3 names"):
        read(write(ALIGNED), options={"columns": ["x", "y", "z"]})


def test_a_file_without_a_header_is_resumed(read, write):
    options = {"columns": ["x", "y"]}
    position = read(write("\ufeff1 2\n"), options=options).source.position()
    assert read(write("\ufeff1 2\n3 4\n"), options=options, start=position).y == [4]


@pytest.mark.parametrize("name", ["column 1 (no name)", "column 1"])
def test_a_column_without_a_name_can_be_named_as_the_log_names_it(read, write, caplog, name):
    path = write(",x,y\n7,1,2\n")
    read(path)
    assert "Left out: column 1 (no name)" in caplog.text
    assert read(path, features=(name,)).x == [{name: 7}]


def test_a_row_that_ends_before_such_a_column_is_rejected(read, write):
    result = read(write("x,y,\n1,2,3\n4,5\n6,7,8\n"), features=("column 3",))
    assert (result.y, result.reasons) == ([2, 7], [(3, "wrong number of cells")])
