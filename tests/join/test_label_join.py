import pickle
from collections import Counter

import msgspec
import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from streamreg.join import JoinCounts, LabelJoin, waiting
from streamreg.join.waiting import objects


def rows(join, ids, time):
    return join.add_rows(list(ids), {"of": objects(list(ids))}, time)


def labels(join, ids, time, values=None):
    return join.add_labels(list(ids), {"y": np.array(values or [0.0] * len(ids))}, time)


def test_labels_come_for_c_then_a_and_never_for_b():
    join = LabelJoin(timeout=60)
    rows(join, "ABC", 0)
    assert labels(join, "C", 10).rows["of"].tolist() == ["C"]
    assert labels(join, "A", 20).rows["of"].tolist() == ["A"]
    join.advance(60)
    assert join.counts == JoinCounts(joined=2, pending=1)
    join.advance(60.1)
    assert join.counts == JoinCounts(joined=2, expired=1)
    assert labels(join, "B", 70).ids == []
    assert join.counts == JoinCounts(joined=2, expired=1, late=1)


def test_the_first_of_two_labels_counts_also_when_both_precede_their_row():
    join = LabelJoin()
    labels(join, "AAB", 0, [1.0, 2.0, 3.0])
    joined = rows(join, "BAA", 1)
    assert (joined.ids, joined.labels["y"].tolist()) == (["B", "A"], [3.0, 1.0])
    labels(join, "B", 2)
    assert join.counts == JoinCounts(joined=2, repeated=1, duplicate=2)


def test_the_oldest_make_room():
    join = LabelJoin(max_pending=2)
    rows(join, "ABCD", 0)
    labels(join, "WXYZ", 0)
    join.advance(0)
    assert (list(join.pending.slots), list(join.early.slots)) == (["C", "D"], ["Y", "Z"])
    assert join.counts == JoinCounts(pending=2, evicted=2, early=2, unmatched=2)


def test_wide_rows_are_bounded_in_bytes_too(monkeypatch):
    monkeypatch.setattr(waiting, "MAX_BYTES", 8080)
    join = LabelJoin()
    join.add_rows(list(range(30)), {"x": np.zeros((30, 100))}, 0)
    join.advance(0)
    assert join.counts == JoinCounts(pending=10, evicted=20)


def test_what_is_kept_does_not_grow_with_the_stream():
    join, sizes = LabelJoin(max_pending=100), []
    for start in range(100_000, 120_000, 50):
        rows(join, range(start, start + 50), start)
        labels(join, range(start + 25, start + 75, 2), start)
        join.advance(start)
        sizes.append(len(pickle.dumps(join)))
    assert max(sizes[200:]) < 1.05 * max(sizes[:200])


def one_at_a_time(blocks, timeout):
    """The rules, slowly, with a memory that never fades."""
    pending, early, settled, counts, pairs, time = {}, {}, {}, Counter(), [], -1

    def drop_if_old(id, waiting):
        if time - waiting.get(id, time) > timeout:
            del waiting[id]
            counts["expired" if waiting is pending else "unmatched"] += 1
            if waiting is pending:
                settled[id] = "late"

    for is_row, ids in blocks:
        own, other = (pending, early) if is_row else (early, pending)
        for id in ids:
            time += 1
            drop_if_old(id, other)
            if id in other:
                pairs.append(sorted([other.pop(id), time]))
                settled[id] = "duplicate"
            elif id in own or id in settled:
                counts["repeated" if is_row else settled.get(id, "duplicate")] += 1
            else:
                own[id] = time
        for id in [*pending, *early]:
            drop_if_old(id, pending if id in pending else early)
    return pairs, {**counts, "joined": len(pairs), "pending": len(pending), "early": len(early)}


@seed(5)
@settings(max_examples=150, deadline=None, database=None)
@given(st.lists(st.tuples(st.booleans(), st.lists(st.integers(0, 11), max_size=5)), max_size=10))
def test_blocks_with_saves_between_them_follow_the_rules_for_single_records(blocks):
    # The time-out is over half of the stream, so no settled id may be forgotten yet.
    timeout = sum(len(ids) for _, ids in blocks) // 2 + 1
    join, pairs, start = LabelJoin(timeout), [], 0
    for is_row, ids in blocks:
        times = np.arange(start, start := start + len(ids), dtype=float)
        joined = (join.add_rows if is_row else join.add_labels)(ids, {"at": times}, times)
        if joined.ids:
            pairs += map(sorted, zip(joined.rows["at"], joined.labels["at"], strict=True))
        join.advance(start - 1)
        join = pickle.loads(pickle.dumps(join))
    expected, counts = one_at_a_time(blocks, timeout)
    assert pairs == expected
    assert msgspec.structs.asdict(join.counts) == msgspec.structs.asdict(JoinCounts(**counts))


@pytest.mark.parametrize("options", [{"timeout": -1}, {"timeout": np.nan}, {"max_pending": 0}])
def test_bounds_that_make_no_sense_are_refused(options):
    with pytest.raises(ValueError, match="expected"):
        LabelJoin(**options)
