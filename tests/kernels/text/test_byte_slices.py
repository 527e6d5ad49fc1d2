import numpy as np
import pytest

from streamreg.kernels.text.byte_slices import as_slices, filled, lines_of


def test_slices_are_picked_and_joined_like_a_list():
    first, later = [b"ab", None, b""], [b"%d" % number for number in range(1500)]
    joined = as_slices(first)[1:] + lines_of(b"\n".join(later) + b"\n")
    assert list(joined) == first[1:] + later
    assert (joined[0], joined[-1]) == (None, b"1499")
    assert list(joined[np.array([3, 0])]) == [b"1", None]
    with pytest.raises(IndexError):
        joined[1502]


@pytest.mark.parametrize("text", [b"", b"\n", b"a", b"a\n\n\0b\r\nunfinished"])
def test_lines_are_what_stands_before_each_line_feed(text):
    assert list(lines_of(text)) == text.split(b"\n")[:-1]


def test_white_space_is_what_python_takes_for_it():
    values = [b"", b" \t x", *(b" %c" % byte for byte in range(256))]
    assert filled(as_slices([None, *values])).tolist() == [
        False,
        *(bool(v.strip()) for v in values),
    ]


def test_text_is_refused():
    with pytest.raises(TypeError):
        as_slices(["text"])
