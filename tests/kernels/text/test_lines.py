import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamreg.kernels.text.lines import joined


@given(
    st.lists(st.tuples(st.sampled_from([b"", b"1", b"-2.5e7"]), st.integers(0, 2))),
    st.lists(st.binary(), min_size=3, max_size=3),
)
def test_lines_are_those_of_a_plain_loop(rows, labels):
    numbers = b",".join(number for number, _ in rows)
    codes = np.array([code for _, code in rows], dtype=np.int32)
    found = joined([b"<", b"", b"|", b">\n"], [numbers, (labels, codes), numbers], len(rows))
    assert found == b"".join(b"<%b%b|%b>\n" % (n, labels[code], n) for n, code in rows)


@pytest.mark.parametrize("codes", [[0, 1], [0, -1], [0], [0, 0, 0]])
def test_indices_that_do_not_fit_are_refused(codes):
    with pytest.raises((ValueError, IndexError)):
        joined([b"", b"\n"], [([b"text"], np.array(codes))], 2)
