import numpy as np
import pytest

from streamreg.errors import UsageError
from streamreg.sources.files import iter_file
from streamreg.sources.rows import BadRecord, RowIterator
from streamreg.sources.source import Batch, Fields, Position
from streamreg.table import Labels, Table


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("a,c,w,y\n1,NW,1,10\n2,SE,1,NA\noops,NW,1,30\n4,SE,2,40\n5,NW,3,50\n")
    return path


def test_rows_are_dicts_with_text_as_one_hot(path):
    rows = iter_file(path, target="y", features=["a", "c"], on_bad="skip")
    assert list(rows) == [
        ({"a": 1, "c=NW": 1}, 10),
        ({"a": 4, "c=SE": 1}, 40),
        ({"a": 5, "c=NW": 1}, 50),
    ]
    assert (rows.skipped, rows.unlabelled) == (1, 1)


def test_several_targets_come_as_a_dict(path):
    assert next(iter_file(path, target=["w", "y"])) == ({"a": 1}, {"w": 1, "y": 10})


def test_a_bad_record_raises_in_its_place_and_the_loop_can_go_on(path):
    rows = iter_file(path, target="y")
    assert next(rows)[1] == 10
    before = rows.position
    with pytest.raises(BadRecord, match=r"data.csv:4: a is 'oops'.*on_bad"):
        next(rows)
    assert [y for _, y in iter_file(path, target="y", start=rows.position)] == [40, 50]
    assert [y for _, y in rows] == [40, 50]
    with pytest.raises(BadRecord):
        next(iter_file(path, target="y", start=before))


def test_batches_go_on_from_the_loop_and_move_the_position(path):
    rows = iter_file(path, target="y", weight="w", on_bad="skip")
    next(rows)
    x, y, w, t = next(rows.batches(1))
    assert (x.names, x.values.tolist(), y.tolist(), w.tolist(), t) == (
        ("a",),
        [[4]],
        [40],
        [2],
        None,
    )
    rest = iter_file(path, target="y", weight="w", start=rows.position)
    assert list(rest) == [({"a": 5}, 50, {"w": 3})]


def test_batches_hold_the_same_one_hot_columns_as_rows(path):
    x, *_ = next(iter_file(path, target="y", features=["a", "c"], on_bad="skip").batches(100))
    assert (x.names, x.text, x.sparse) == (("a", "c=NW", "c=SE"), {}, 2)
    assert x.values.tolist() == [[1, 1, 0], [4, 0, 1], [5, 1, 0]]


def test_skipped_records_do_not_break_up_a_batch(path):
    rows = iter_file(path, target="y", on_bad="skip")
    assert [y.tolist() for _, y, _, _ in rows.batches(100)] == [[10, 40, 50]]
    assert (rows.skipped, rows.unlabelled) == (1, 1)


@pytest.mark.parametrize("wrong", [{"on_bad": "ignore"}, {"start": 5}, {"target": []}])
def test_wrong_arguments_are_named(path, wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        iter_file(path, **{"target": "y", **wrong})


class TwoPartitions:
    """One batch whose rows alternate between two parts, after a wait."""

    fields = Fields(("y",), ("a",), settled=True)

    def __init__(self):
        values = np.arange(4.0)[:, None]
        parts = Labels(np.array([0, 1, 0, 1]), ["t/0", "t/1"])
        self.waiting = [
            Batch(Table(("a",), values), values, parts, np.array([0, 7, 2, 8]), bytes),
            None,
        ]
        self.closed = False

    def read(self, timeout):
        if not self.waiting:
            raise EOFError
        return self.waiting.pop()

    def position(self, offsets=None):
        return Position(offsets or ({"t/0": 0, "t/1": 7} if self.waiting else {"t/0": 4, "t/1": 9}))

    def close(self):
        self.closed = True


def test_the_position_is_exact_in_each_part_and_the_source_is_closed_at_the_end():
    rows = RowIterator(source := TwoPartitions())
    offsets = [tuple(rows.position["offsets"].values()) for _ in rows]
    assert offsets == [(2, 7), (2, 8), (4, 8), (4, 9)]
    assert source.closed
