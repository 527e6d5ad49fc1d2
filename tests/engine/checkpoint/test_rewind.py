"""A CSV file that is read while it is being written."""

import pytest

from tests.engine.running import assert_fits, rows, run, write_csv

RECORDS = rows(30)


def test_a_file_cut_at_any_byte_and_then_finished_gives_the_whole_files_fit(tmp_path):
    path, state = tmp_path / "growing.csv", tmp_path / "state"
    text = write_csv(path, RECORDS).read_bytes()
    ends = [place for place, byte in enumerate(text) if byte == ord("\n")]
    # Within one number twice, then at a line's end, in a first number, and in another last one.
    for cut in ends[1] - 9, ends[1] - 5, ends[9] - 9, ends[9], ends[9] + 4, ends[20] - 12, None:
        path.write_bytes(text[:cut])
        final = run(path, "--state", state).final
    assert_fits(final, RECORDS)
    assert_fits(run(path, "--state", state).final, RECORDS)


def test_a_whole_last_line_with_no_line_end_is_kept_when_another_file_follows(tmp_path):
    first, state = write_csv(tmp_path / "first.csv", RECORDS[:20]), tmp_path / "state"
    whole = first.read_bytes()
    first.write_bytes(whole[:-1])
    assert_fits(run(first, "--state", state).final, RECORDS[:20])
    second = write_csv(tmp_path / "second.csv", RECORDS[20:])
    assert_fits(run(second, "--state", state).final, RECORDS)


def test_going_back_never_loses_a_file_that_was_read_since(tmp_path):
    first = write_csv(tmp_path / "first.csv", RECORDS[:20])
    second = write_csv(tmp_path / "second.csv", RECORDS[20:])
    whole = first.read_bytes()
    first.write_bytes(whole[:-15])
    for state in "both", "one":
        assert run(first, second, "--state", tmp_path / state).final["rows"] == 30
    first.write_bytes(whole)
    assert_fits(run(first, second, "--state", tmp_path / "both").final, RECORDS)
    alone = run(first, "--state", tmp_path / "one")
    assert alone.final["rows"] == 30
    assert "first.csv:21 was learned before" in alone.err


@pytest.mark.parametrize("cut", [["x"], ["y"], ["x", "y"]], ids="+".join)
def test_a_cut_last_line_of_rows_or_of_late_labels_is_done_again(cut, tmp_path):
    inputs = [{"id": i, "a": r["a"], "b": r["b"]} for i, r in enumerate(RECORDS)]
    labels = [{"id": i, "y": r["y"]} for i, r in enumerate(RECORDS)]
    paths = {"x": write_csv(tmp_path / "x.csv", inputs), "y": write_csv(tmp_path / "y.csv", labels)}
    whole = {name: path.read_bytes() for name, path in paths.items()}
    late = "--labels", paths["y"], "--id", "id", "--state", tmp_path / "state"
    for name in cut:
        paths[name].write_bytes(whole[name][:-15])
    assert run(paths["x"], *late).final["rows"] == 30
    for name in reversed(cut):
        paths[name].write_bytes(whole[name])
        final = run(paths["x"], *late).final
    assert_fits(final, RECORDS)
