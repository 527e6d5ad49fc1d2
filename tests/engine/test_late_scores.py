"""A run's intervals, baselines and keys' errors, where labels are late or scores start afresh."""

import numpy as np
import pytest

from streamreg.engine.checkpoint.saved import open_saved
from tests.engine.running import rows, run, write_csv
from tests.oracles import baseline_errors

BURST = 40


def walk(count):
    level = 1000 + np.random.default_rng(1).normal(size=count).cumsum()
    more = [{"id": f"r{i}", "site": f"s{i % 2}"} for i in range(count)]
    return [r | m | {"y": r["y"] + y} for r, m, y in zip(rows(count), more, level, strict=True)]


def in_bursts(folder, records, *options):
    """Each run sends the labels of the last burst of rows. The next sends a burst of rows.

    Returns the last snapshot, and the intervals that were given after the first burst.
    """
    state, given = folder / "state", []
    x = [{name: value for name, value in r.items() if name != "y"} for r in records]
    y = [{"id": r["id"], "y": r["y"]} for r in records]

    def send(rows_sent, labels_sent):
        paths = write_csv(folder / "x.csv", x[:rows_sent]), folder / "y.csv"
        write_csv(paths[1], y[:labels_sent])
        return run(paths[0], "--labels", paths[1], "--id", "id", "--state", state, *options).final

    # Checkpoints begin with the first joined row.
    send(1, 1)
    for start in range(1, len(records), BURST):
        model = open_saved(state).model
        for record in records[start : start + BURST]:
            key = {"key": record["site"]} if "--key" in options else {}
            given.append(model.predict_interval({name: record[name] for name in "ab"}, **key))
        send(start + BURST, start)
        last = send(start + BURST, start + BURST)
    return last, *np.transpose(given[BURST:])


def test_what_was_issued_waits_in_the_checkpoint_and_is_what_is_judged(tmp_path):
    records = walk(1 + 10 * BURST)
    last, low, high = in_bursts(tmp_path, records, "--model", "adaptive")
    y = np.array([record["y"] for record in records])
    late, finite = y[1 + BURST :], np.isfinite(high)
    hits = ((low <= late) & (late <= high))[finite]
    assert (last["coverage"]["n"], last["coverage"]["total"]) == (len(hits), hits.mean())
    assert hits.mean() > 0.8
    known = 1 + np.arange(BURST, len(y) - 1) // BURST * BURST
    assert last["total"]["n"] == len(late)
    for name, naive in ("mean_rmse", y.cumsum()[known - 1] / known), ("last_rmse", y[known - 1]):
        assert last["total"][name] == pytest.approx(np.sqrt(np.mean((late - naive) ** 2)))


def test_a_keys_error_is_that_of_its_published_predictions(tmp_path):
    records = walk(1 + 3 * BURST)
    last, low, high = in_bursts(tmp_path, records, "--key", "site", "--half-life", 10)
    errors = np.array([record["y"] for record in records[1 + BURST :]]) - (low + high) / 2
    fading = 0.5 ** (np.arange(BURST)[::-1] / 50)
    expected = {
        f"s{k}": np.sqrt(np.average(errors[1 - k :: 2] ** 2, weights=fading)) for k in (0, 1)
    }
    assert {key["key"]: key["rmse"] for key in last["keys"]["worst"]} == pytest.approx(expected)


@pytest.mark.parametrize("how", ["--init", "--warmup", "--metric-window"])
def test_baselines_that_start_afresh_do_not_start_from_zero(tmp_path, how):
    records = walk(300)
    first, later = write_csv(tmp_path / "1.csv", records[:100]), tmp_path / "2.csv"
    assert run(first, "--state", tmp_path / "state", "--save", tmp_path / "model").final
    write_csv(later, records[100:])
    last = {
        "--init": lambda: run(later, "--init", tmp_path / "model"),
        "--warmup": lambda: run(later, "--warmup", 0),
        "--metric-window": lambda: run(first, later, "--state", tmp_path / "state", how, 500),
    }[how]().final
    expected = baseline_errors([record["y"] for record in records[100:]])
    for scores in last["total"], last["rolling"]:
        assert (scores["mean_rmse"], scores["last_rmse"]) == pytest.approx(expected)
