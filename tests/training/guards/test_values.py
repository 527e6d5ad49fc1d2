import copy
import pickle
from itertools import pairwise

import numpy as np
import pytest

import streamreg as sr
from streamreg.errors import UsageError
from streamreg.training.guards import ValueGuard
from tests.training.guards.guarding import batch_of, fields_of, read_as_file, rejected

CODES = [-200, -999, -9.99, -99.9, 9999.9, 999, 32767, 1e20, float(np.float32(-999.9))]


def ordinary(size, seed=0):
    return np.random.default_rng(seed).uniform(2, 30, size).round(1)


def spoiled(values, rows, value):
    values = np.array(values, dtype=float)
    values[rows] = value
    return values


@pytest.mark.parametrize("row", [1, 2, 10, 100, 29_000])
@pytest.mark.parametrize("role", ["x", "y", "w"])
def test_one_wild_value_costs_its_own_row(role, row):
    columns = {name: ordinary(30_000, seed) for seed, name in enumerate("xyw")}
    columns[role][row] = 1e12
    assert rejected(**columns) == {row: f"wild {role}"}


@pytest.mark.parametrize(
    ("spreads", "wild"), [(300, False), (-300, False), (3000, True), (-3e3, True)]
)
def test_wild_means_about_a_thousand_spreads(spreads, wild):
    values = np.random.default_rng(0).normal(1e6, 5, 5000)
    assert bool(rejected(spoiled(values, 4000, 1e6 + 5 * spreads))) == wild


@pytest.mark.parametrize(
    "column",
    [
        np.full(900, 5.0),
        np.arange(900) % 2,
        np.arange(900),
        np.random.default_rng(0).pareto(1, 900),
    ],
    ids=["constant", "dummy", "trend", "heavy"],
)
def test_a_wild_value_is_found_in_any_kind_of_column(column):
    assert rejected(spoiled(column, 800, 1e12)) == {800: "wild y"}


def test_a_wild_first_row_is_named_and_hides_no_other(caplog):
    assert rejected(spoiled(ordinary(500), [0, 300], [1e12, 3e11])) == {300: "wild y"}
    assert "t/0 offset 0: y is 1e+12" in caplog.text


def test_a_tiny_weight_and_a_missing_target_are_not_wild():
    w = spoiled(1e9 + ordinary(500), 400, 0.5)
    assert not rejected(spoiled(ordinary(500), slice(0, None, 3), np.nan), w=w)


def test_scattered_garbage_and_short_bursts_are_never_followed():
    rows = [*range(100, 5000, 12), *range(5500, 5520)]
    garbage = np.random.default_rng(0).uniform(1e11, 1e12, len(rows))
    assert list(rejected(spoiled(ordinary(6000), rows, garbage))) == rows


@pytest.mark.parametrize("code", [1e12, -200, 9999.9])
def test_a_long_run_of_one_code_is_never_followed(code):
    guard = ValueGuard()
    found = rejected(spoiled(ordinary(3000), slice(200, 2900), code), guard)
    assert list(found) in (list(range(200, 2900)), list(range(201, 2900)))
    assert not guard.levels.changes


@pytest.mark.parametrize("factor", [100, 1000, 1e6, -1e6])
@pytest.mark.parametrize("every", [1, 4])
def test_a_lasting_change_of_unit_is_followed(factor, every, caplog):
    y, guard = ordinary(3000), ValueGuard()
    y[2000::every] *= factor
    lost = rejected(y, guard, x=y / 2)
    assert len(lost) < 50 and all(2000 <= row < 2200 for row in lost)
    change = guard.levels.changes[-1]
    assert (change.low, change.high) == (2, 30) and 2 < change.level / factor < 30
    assert caplog.text.count("y has changed its level or unit") == 1


def test_a_setting_that_leaps_and_stays_is_followed():
    assert list(rejected(np.repeat([5.0, 5e12], 500))) == list(range(500, 529))


def test_a_change_in_one_key_of_many_is_followed():
    keys, y = np.arange(10_000) % 50, ordinary(10_000)
    y[5007::50] *= 1e7
    y[2000] = 1e12
    assert list(rejected(y, keys=keys)) == [2000, *range(5007, 5007 + 29 * 50, 50)]


def test_a_wild_value_in_the_first_row_of_a_key_is_rejected():
    assert rejected(spoiled(ordinary(500), 400, 1e12), keys=np.arange(500)) == {400: "wild y"}


@pytest.mark.parametrize("code", CODES)
def test_the_repeats_of_a_code_are_rejected(code):
    rows = list(range(100, 2000, 7))
    assert list(rejected(spoiled(ordinary(2000), rows, code))) in (rows, rows[1:])


def test_nines_that_lie_far_out_are_rejected_at_first_sight():
    assert list(rejected(spoiled(ordinary(200), [1, 50, 90], [-999, 9999.9, -99.9]))) == [1, 50, 90]


def test_codes_that_are_said_to_be_real_are_kept():
    assert not rejected(spoiled(ordinary(500), slice(9, None, 9), -999), missing_values=("none",))


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("rows", [[0, 1, 2], [5, 30, 59], range(20, 60), range(40)], ids=str)
def test_a_code_anywhere_in_a_file_stops_the_run(code, rows):
    with pytest.raises(UsageError, match=f"a.csv line {rows[0]}: y is") as raised:
        read_as_file(spoiled(ordinary(60), list(rows), code))
    assert f"--missing-values={code:g};" in str(raised.value)


def test_one_code_does_not_hide_another():
    with pytest.raises(UsageError, match=r"y is -9999, .* from 2"):
        read_as_file(spoiled(ordinary(60), range(6), [-9999, -999, 9999] * 2))


def test_a_long_file_is_stopped_before_its_end():
    batch = batch_of(spoiled(ordinary(5000), slice(9, None, 9), -200))
    with pytest.raises(UsageError, match="y is -200"):
        ValueGuard(rejects=False, in_topic=False).judge(batch, fields_of(batch))


@pytest.mark.parametrize("row", [0, 40, 299])
def test_a_wild_value_in_a_file_is_learned_and_named_once(row, caplog):
    read_as_file(spoiled(ordinary(300), row, 1e12))
    assert caplog.text.count("wildly") == caplog.text.count(f"a.csv line {row}: y is 1e+12") == 1


@pytest.mark.parametrize("seed", range(4))
def test_verdicts_do_not_depend_on_cuts_or_restarts(seed, tmp_path):
    random, size = np.random.default_rng(seed), 5000
    keys = random.integers(0, 12, size)
    x = spoiled(random.standard_cauchy(size), random.integers(0, size, 30), 1e15)
    y = spoiled(ordinary(size, seed), random.integers(0, size, 100), -200)
    z = ordinary(size, 9) * np.where(np.arange(size) > 2030, 200, 1)
    y[(keys == 3) & (np.arange(size) > 3000)] *= 1e7
    y[random.random(size) < 0.1] = np.nan
    batch, whole, guard = batch_of(y, keys, x=x, z=z), ValueGuard(), ValueGuard()
    expected = whole.judge(batch, fields_of(batch))

    found = {}
    for start, stop in pairwise([0, *np.sort(random.integers(0, size, 150)), size]):
        piece = guard.judge(batch.take(slice(start, stop)), fields_of(batch))
        found |= {start + row: why for row, why in piece.items()}
        guard = pickle.loads(pickle.dumps(guard))
    sr.save(guard, tmp_path / "guard")
    assert len(found) > 100 and len(whole.levels.changes) == 2
    assert found == expected
    assert sr.load(tmp_path / "guard")._get_state() == whole._get_state()


def test_guards_of_separate_files_merge_to_find_a_code_that_each_holds_once():
    guard = ValueGuard(rejects=False, in_topic=False)
    for files in ["a"], ["b", "c"]:
        began = copy.deepcopy(guard)
        for name in files:
            y = spoiled(ordinary(99, ord(name)), [7] if name != "a" else [], -200)
            batch, branch = batch_of(y, part=name), copy.deepcopy(began)
            branch.judge(batch, fields_of(batch))
            branch.review(fields_of(batch), final=True)
            guard.merge(branch, began)
    with pytest.raises(UsageError, match="b line 7: y is -200"):
        guard.review(fields_of(batch), final=True)
