import pytest

from streamreg.errors import UsageError
from tests.sources.formats.records import decode, decoder_for, encoded, feed, reasons, rows, texts


def column(*cells):
    return [{"x": cell, "y": 1} for cell in cells]


def one_at_a_time(decoder, records):
    """The batches that a source gives when records trickle in."""
    batches, waiting = [], []
    for record in records:
        waiting.append(record)
        if not decoder.wants_more(encoded(waiting)):
            batches.append(feed(decoder, waiting))
            waiting = []
    assert not waiting
    return batches


@pytest.mark.parametrize("stray", ["oops", None, "NA", [1]])
@pytest.mark.parametrize("place", range(3))
def test_one_stray_does_not_make_a_numeric_field_categorical(stray, place):
    cells = [1.5, "2.5"]
    cells.insert(place, stray)
    decoder = decoder_for()
    batches = one_at_a_time(decoder, column(*cells))
    assert [row for batch in batches for row in rows(batch)] == [[1.5, 1], [2.5, 1]]
    assert sum(len(batch.rejects) for batch in batches) == 1
    assert decoder.fields.settled and decoder.fields.categorical == ()


def test_words_are_categories_from_the_second_record():
    decoder = decoder_for()
    batches = one_at_a_time(decoder, column("NW", "cv", 7, "NA"))
    assert [texts(batch.x.text["x"]) for batch in batches] == [["NW", "cv"], ["7"], ["NA"]]
    assert decoder.fields.categorical == ("x",)


def test_a_lone_word_at_the_end_of_input_is_a_category():
    assert texts(decode(column("NW")).x.text["x"]) == ["NW"]


def test_a_field_is_judged_by_its_first_values_however_late_they_come():
    batch = decode(column(*[None] * 450, "a", "b"))
    assert texts(batch.x.text["x"]) == ["a", "b"]


def test_a_code_has_one_spelling():
    cells = 3, 3.0, "3", "3.0", " 3 ", 3.5, "3.5", True, 1, "007", None, "", float("nan")
    batch = decode(column(*cells), categorical=("x",))
    assert texts(batch.x.text["x"]) == [*"33333", "3.5", "3.5", "true", "1", "007"]
    assert reasons(batch) == ["missing x"] * 3


def test_composed_and_decomposed_letters_are_one_category():
    assert decode(column("Malm\u00f6", "Malmo\u0308")).x.text["x"].labels == ["Malm\u00f6"]


def test_a_field_that_is_gone_is_reported_before_other_faults():
    records = [{"kind": "a", "x": None, "y": 1}, {"kind": "b", "x": 1, "y": 1}]
    decoder = decoder_for(("kind", "x", "typo"))
    batch = feed(decoder, records)
    assert [(r.reason, r.structural) for r in batch.rejects] == [("missing typo", True)] * 2
    assert not decoder.fields.settled


def test_numeric_fields_without_another_role_are_chosen(caplog):
    record = {"b": 1, "name": "x", "in": {"a": "2"}, "on": True, "hr": 3, "w": 1, "y": 0, "l": []}
    decoder = decoder_for(None, choose=True, weight="w", categorical=("hr",))
    batch = feed(decoder, [b"junk", record | {"rare": 1}, record, record])
    assert decoder.fields.features == ("b", "in.a", "on", "hr")
    assert "Left out: name, l, rare." in caplog.text
    assert rows(batch) == [[1, 2, 1, 0]] * 3


@pytest.mark.parametrize("stray", ["oops", None])
def test_a_stray_in_the_first_record_does_not_leave_its_field_out(stray):
    decoder = decoder_for(None, choose=True)
    one_at_a_time(decoder, [{"a": 1, "x": stray, "y": 1}, {"a": 1, "x": 2, "y": 1}])
    assert decoder.fields.features == ("a", "x")


def test_a_field_that_is_always_null_delays_the_choice_only_briefly():
    decoder = decoder_for(None, choose=True)
    batches = one_at_a_time(decoder, [{"a": 1, "x": None, "y": 1}] * 21)
    assert [len(batch.x) for batch in batches] == [20, 1]


def test_without_features_the_error_lists_the_fields():
    decoder = decoder_for(None)
    assert reasons(feed(decoder, [b"junk", b"{}"])) == ["undecodable", "no features"]
    with pytest.raises(UsageError, match=r"--features\. Fields seen: a\.b, y"):
        feed(decoder, [{"a": {"b": 1}, "y": 1}])


def test_records_with_nothing_numeric_to_choose_are_an_error():
    with pytest.raises(UsageError, match="no numeric field"):
        decode(column("a", "b"), None, choose=True)


@pytest.mark.parametrize(
    ("cells", "cure"), [(("AfQ=", "D3J5", "ZA=="), "schemas.enable"), (("1,5", "2,25"), "1234.5")]
)
def test_numbers_in_disguise_do_not_become_categories_unasked(cells, cure):
    with pytest.raises(UsageError, match=cure):
        decode(column(*cells))
    assert texts(decode(column(*cells), categorical=("x",)).x.text["x"]) == list(cells)


def test_the_fields_seen_are_known_even_when_the_fields_came_settled():
    decoder = decoder_for(settled=True)
    feed(decoder, [b"junk"] * 300 + [{"x": 1, "fare": {"usd": 2}}])
    assert decoder.fields_seen == ("x", "fare.usd")
