import pickle

import numpy as np
import pytest

from streamreg.join import LabelJoin


def add_row(join, id, time):
    join.add_rows([id], {"x": np.zeros(1)}, time)
    join.advance(join.latest)
    return pickle.loads(pickle.dumps(join))


@pytest.mark.parametrize("ahead", [50, 3600])
def test_one_record_from_the_future_expires_no_other(ahead):
    join = LabelJoin(timeout=60)
    for id in range(50):
        join = add_row(join, id, id + ahead * (id == 40))
    assert len(join.add_labels(list(range(50)), {}, 50.0).ids) == 50


def test_a_true_gap_expires_the_rows_before_it():
    join = LabelJoin(timeout=60)
    for id in range(50):
        join = add_row(join, id, id + 3600 * (id >= 48))
    assert (join.counts.expired, join.counts.pending) == (48, 2)
