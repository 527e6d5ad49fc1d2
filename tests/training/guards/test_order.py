import pickle

import numpy as np
import pytest

from streamreg.errors import UsageError
from streamreg.training.guards import OrderGuard
from tests.training.guards.guarding import batch_of, fields_of

DAYS = np.arange(50.0)


def check(*files, keys=None, cut=7, finish=True):
    guard = OrderGuard("--window")
    for number, times in enumerate(files):
        file_keys = None if keys is None else keys[number]
        batch = batch_of(times, file_keys, t=np.asarray(times), part=f"{number}.csv")
        for start in range(0, len(times), cut):
            guard.check(batch.take(slice(start, start + cut)), fields_of(batch))
            guard = pickle.loads(pickle.dumps(guard))
    if finish:
        guard.finish()


@pytest.mark.parametrize(
    "times",
    [DAYS[3::-1], np.repeat(DAYS[::-1], 3), np.tile(DAYS[5::-1], 20), np.append(DAYS[::-1], 99)],
    ids=["four rows", "several a day", "by shop", "a stray time"],
)
def test_times_that_run_backwards_stop_the_run(times):
    with pytest.raises(UsageError, match=r"0\.csv: the newest row is first"):
        check(times)


def test_a_long_file_is_stopped_before_its_end():
    with pytest.raises(UsageError, match="newest row is first"):
        check(-np.arange(1500.0), cut=400, finish=False)


def test_rows_that_are_shuffled_or_sorted_by_shop_pass():
    for seed in range(20):
        check(np.random.default_rng(seed).permutation(DAYS[: 10 + 2 * seed]))
    check(np.tile(DAYS, 5))
    check(np.zeros(50))
    check(DAYS + 10, DAYS)


def test_keys_on_clocks_that_differ_pass():
    keys = np.tile(np.arange(10), 50)
    check(np.repeat(100 * DAYS, 10) - keys, keys=[keys])


def test_an_older_file_passes_only_if_it_is_of_another_key():
    check(DAYS + 99, DAYS, keys=[["a"] * 50, ["b"] * 50])
    with pytest.raises(UsageError, match=r"rows of 0\.csv are newer than those of 1\.csv"):
        check(DAYS + 99, DAYS, keys=[["a"] * 50] * 2)


def test_a_column_of_dates_that_runs_forwards_outweighs_one_that_runs_backwards():
    OrderGuard("--lags").check_columns("a.csv", {"born": DAYS[::-1], "seen": DAYS})
    with pytest.raises(UsageError, match="by its column born"):
        OrderGuard("--lags").check_columns("a.csv", {"born": DAYS[::-1], "seen": 0 * DAYS})
