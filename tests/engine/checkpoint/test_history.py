from datetime import UTC, datetime, timedelta
from itertools import pairwise

from streamreg.engine.checkpoint.history import MAX_AGE, MAX_KEPT, Entry, Stamp, next_stamp, thinned

BEGINNING = datetime(2027, 1, 1, tzinfo=UTC)


def kept_of(seconds, most_bytes=10**9, rollbacks=()):
    """The times of those that stay, of checkpoints of 10 bytes that are written at `seconds`."""
    kept = []
    for second in seconds:
        stamp = Stamp(BEGINNING + timedelta(seconds=second), 0, second in rollbacks)
        kept = thinned([*kept, Entry(stamp, 10, "")], most_bytes)
    return [(entry.stamp.written - BEGINNING).total_seconds() for entry in kept]


def test_going_back_overshoots_by_less_than_a_quarter_of_the_way():
    kept = kept_of(range(0, 4 * 3600, 5))
    assert (len(kept), kept[0]) == (MAX_KEPT, 0)
    ages = [kept[-1] - time for time in kept]
    assert all(older - newer <= max(5, newer / 4) for older, newer in pairwise(ages))


def test_the_room_is_for_all_but_the_newest_two():
    assert kept_of(range(50), most_bytes=0) == [48, 49]
    assert len(kept_of(range(50), most_bytes=59)) == 7


def test_the_two_sides_of_a_rollback_outlast_the_others():
    assert kept_of(range(200), most_bytes=20, rollbacks=[70]) == [69, 70, 198, 199]


def test_an_old_checkpoint_stays_for_as_long_as_it_stands_for_a_recent_time():
    month = MAX_AGE.total_seconds()
    times = [0, 5, 10, 2 * month, 2 * month + 5, 2 * month + 10]
    assert kept_of(times) == times[2:]


def test_times_rise_although_a_clock_is_behind():
    ahead = Entry(Stamp(datetime(2100, 1, 1, tzinfo=UTC), 0, False), 10, "")
    assert next_stamp({}, [ahead], False).written > ahead.stamp.written
