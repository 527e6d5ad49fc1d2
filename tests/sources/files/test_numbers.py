from itertools import product

from streamreg.sources.files.numbers import all_plain, is_number, mark_shown, read_number


def test_the_short_cuts_for_bare_numbers_agree_with_reading_them():
    parts = product(["", "-"], ["0", "7", "012", "123", "1234"], ".,", ["5", "500", "5000"])
    for text in (f"{''.join(some)}{power}" for some in parts for power in ("", "E-3")):
        marks = [mark for mark in ".," if read_number(text, mark) is not None]
        assert mark_shown([text]) == ((marks[0], None) if len(marks) == 1 else (None, text))
        assert all_plain([text]) == is_number(text)
