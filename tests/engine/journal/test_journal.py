import os
import time

import numpy as np
import pytest

from streamreg.engine.journal import Journal, carry_over
from streamreg.engine.journal.timeline import Timeline, fits_of
from streamreg.persist import read_document, write_document
from streamreg.sources.source import FILES, Reject
from tests.engine.running import (
    engine_by_steps,
    rows,
    run,
    settings_for,
    step_until,
    write_csv,
)


def checkpoint(state):
    return read_document(state / "checkpoint")


def journal(state):
    return Journal.of(checkpoint(state))


def turned(count, seed, slope):
    return [row | {"y": row["y"] + slope * row["a"]} for row in rows(count, seed)]


def test_each_drift_and_restart_is_one_event_across_restarts(tmp_path):
    file, state, began = tmp_path / "rows.csv", tmp_path / "state", time.time()
    records = rows(1500) + turned(1500, 1, -8)
    for more in [], turned(600, 2, 8), []:
        records += more
        final = run(write_csv(file, records), "--model", "adaptive", "--state", state).final
    events = journal(state).events
    assert [event.kind for event in events] == ["drift", "restart", "drift", "restart"]
    assert [event.facts["row"] // 100 for event in events[::2]] == [15, 30]
    assert events[2].facts["moved"][0][0] == final["drift"]["moved"][0]["feature"] == "a"
    assert "3,000 rows" in events[1].text
    times = [began, *(event.time for event in events), time.time()]
    assert times == sorted(times)


def test_a_change_of_unit_is_an_event_with_its_place(tmp_path):
    records = [row | {"a": 10 + row["a"]} for row in rows(1200)]
    records[1000:] = [row | {"a": 1000 * row["a"]} for row in records[1000:]]
    file = write_csv(tmp_path / "rows.csv", records)
    (change,) = run(file, "--state", tmp_path / "state").final["level_changes"]
    (event,) = journal(tmp_path / "state").events
    assert (event.kind, event.facts["column"]) == ("level", "a")
    assert event.facts["level"] == pytest.approx(10_000, rel=0.1)
    assert event.facts["place"] == f"{file} line {change['offset']}"


@pytest.mark.parametrize("sample", [(), ("--sample", 0)])
def test_a_checkpoint_holds_the_latest_rejects_unless_it_may_hold_no_rows(tmp_path, sample):
    records = [*rows(30), ",1,2", *rows(30), *(f"word{i},1,2" for i in range(8))]
    file = write_csv(tmp_path / "rows.csv", records)
    assert run(file, "--state", tmp_path / "state", *sample).final["rejected"] == 9
    kept = journal(tmp_path / "state")
    assert kept.learned.rejected == 1
    if sample:
        assert b"word" not in (tmp_path / "state" / "checkpoint").read_bytes()
        return
    assert [example.place for example in kept.examples["missing a"]] == [f"{file} line 32"]
    words = kept.examples["unreadable a"]
    assert [example.record for example in words] == [f"word{i},1,2" for i in (7, 6, 5, 4, 3)]
    assert "word7" in words[0].detail


def test_a_problem_is_one_event_however_its_counts_grow_and_is_saved_with_no_new_row(tmp_path):
    file, state = write_csv(tmp_path / "rows.csv", rows(50)), tmp_path / "state"
    with engine_by_steps(settings_for(file, state=state)) as engine:
        step_until(engine, lambda: engine.feed.ended, "the end", tick=1)
        for problem in "999 rows were bad", "1,000 rows were bad", None, None:
            engine.problem = lambda problem=problem: problem
            engine.clock.now += 1
            engine.timers.fire_due()
    events = [(event.kind, event.text) for event in journal(state).events]
    assert events == [("problem", "999 rows were bad"), ("recovery", "")]


def test_a_rollback_keeps_the_events_that_came_after_its_checkpoint(tmp_path):
    file, state = tmp_path / "rows.csv", tmp_path / "state"
    run(write_csv(file, rows(50)), "--state", state)
    old = checkpoint(state)
    run(write_csv(file, rows(90)), "--state", state)
    restored = carry_over(checkpoint(state), old, "back")
    assert restored["run"]["rows"] == 50
    assert [event.kind for event in Journal.of(restored).events] == ["restart", "rollback"]


def test_floods_and_long_or_broken_text_leave_a_small_journal_that_can_be_saved(tmp_path):
    flooded = Journal()
    flooded.note("rollback")
    for i in range(200):
        flooded.note("problem", str(i))
        reject = Reject(f"missing {i}", "x" * 9999, os.fsdecode(b"\xff.csv"), i, b"\xff" * 9999, 0)
        flooded.add_rejects([reject, reject], FILES)
    assert [event.text for event in flooded.events] == ["", *map(str, range(150, 200))]
    assert list(flooded.examples) == [f"missing {i}" for i in range(150, 200)]
    write_document(tmp_path / "saved", flooded.get_state(with_records=True))
    assert (tmp_path / "saved").stat().st_size < 200_000


def add(timeline, second, **weights):
    fit = np.array([[[weight] * 3 for weight in weights.values()]], dtype=float)
    timeline.add(second, np.full(3, second), np.zeros((1, 4)), list(weights), fit)


def test_the_timeline_covers_a_day_in_bounded_room_and_survives_a_checkpoint(tmp_path):
    timeline, weights = Timeline(), {f"x{j}": j for j in range(30)}
    for second in [*range(0, 96_000, 250), *range(96_000, 99_600, 12), *range(99_600, 100_001)]:
        add(timeline, second, **weights)
    write_document(tmp_path / "saved", timeline.get_state())
    assert (tmp_path / "saved").stat().st_size < 200_000
    resumed = Timeline()
    resumed.set_state(read_document(tmp_path / "saved"))
    add(resumed, 100_001, x1=-1, x0=-2)
    for points, count in (timeline.points, 300), (resumed.points, 100):
        ages = points[-1].time - np.array([point.time for point in points])
        assert 85_000 < ages[0] <= 86_400
        assert len(points) < 3 * count
        for span in 300, 3600, 86_400:
            assert np.diff(-ages[ages <= span]).max() <= 2 * span / count
    assert [point.process for point in resumed.points[-2:]] == [0, 1]
    last = fits_of(resumed.points[-2:], [resumed.slots[name] for name in ("x0", "x1", "x2")])
    np.testing.assert_array_equal(last[:, 0, :, 0], [[0, 1, 2], [-2, -1, np.nan]])
