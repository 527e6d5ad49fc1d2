import shutil

import pytest

import streamreg as sr
from tests.engine.running import assert_fits, cli, rows, run, write_csv


def test_shares_of_a_topic_merge_into_its_fit_unless_they_overlap(cluster, tmp_path):
    topic, records = cluster.topic(4), rows(200)
    cluster.produce(topic, records, partition=None)
    for name, share, count in ("even", "1/2", 100), ("one", "1", 50), ("upper", "2-3", 100):
        options = ("--until-end", "--partitions", share, "--state", tmp_path / name)
        assert run(cluster.url(topic), *options).final["rows"] == count
    run(cluster.url(topic), "--until-end", "--partitions", "3", "--save", tmp_path / "three")

    def merge(*names, into):
        return cli("merge", *(tmp_path / name for name in names), "--save", tmp_path / into)

    assert merge("even", "upper", into="twice").fails(2, f"both have learned from {topic}/2,")
    assert not (tmp_path / "twice").exists()
    assert merge("even", "one", into="most").code == 0
    assert merge("most", "one", into="twice").fails(2, f"{topic}/1")
    assert merge("most", "three", into="all").code == 0
    model = sr.load(tmp_path / "all")
    assert_fits({"rows": model.n, "intercept": model.intercept, "weights": model.weights}, records)


def test_merge_knows_a_file_by_its_content(tmp_path):
    first = write_csv(tmp_path / "first.csv", rows(30))
    run(first, "--save", tmp_path / "one")
    run(shutil.copy(first, tmp_path / "copy.csv"), "--save", tmp_path / "copy")
    run(write_csv(first, rows(30, seed=1)), "--save", tmp_path / "other")
    save = ("--save", tmp_path / "both")
    assert cli("merge", tmp_path / "one", tmp_path / "copy", *save).fails(2, "count twice")
    assert cli("merge", tmp_path / "one", tmp_path / "other", *save).code == 0


def test_merge_refuses_a_file_that_grew_between_two_runs(tmp_path):
    for count in 30, 40:
        run(write_csv(tmp_path / "log.csv", rows(count)), "--save", tmp_path / str(count))
    result = cli("merge", tmp_path / "30", tmp_path / "40", "--save", tmp_path / "both")
    assert result.fails(2, "log.csv", "count twice")


@pytest.mark.parametrize("pair", [("first", "second"), ("start", "first")])
def test_merge_refuses_to_count_a_starting_model_twice(tmp_path, pair):
    run(write_csv(tmp_path / "start.csv", rows(30)), "--save", tmp_path / "start")
    for seed, name in enumerate(["first", "second"], start=1):
        source = write_csv(tmp_path / f"{name}.csv", rows(30, seed))
        for _ in "begin", "resume":
            run(source, "--init", tmp_path / "start", "--state", tmp_path / name)
    result = cli("merge", *(tmp_path / name for name in pair), "--save", tmp_path / "both")
    assert result.fails(2, "one --init model")


@pytest.mark.parametrize("share", ["0/2", "3/2", "2-1", "a", "1,", "-1"])
def test_a_wrong_share_is_refused(share):
    assert run("rows.csv", f"--partitions={share}").fails(2, "--partitions is", "1/N to N/N")


def test_files_have_no_partitions(tmp_path):
    assert run(write_csv(tmp_path / "a.csv", rows(5)), "--partitions", "0").fails(2, "for topics")


def test_merge_refuses_a_file_that_one_model_inherited_and_the_other_learned(tmp_path):
    a, b, c, d = (write_csv(tmp_path / f"{seed}.csv", rows(30, seed)) for seed in range(4))
    run(a, "--save", tmp_path / "parent")
    for _ in "begin", "resume":
        run(b, "--init", tmp_path / "parent", "--state", tmp_path / "child")
    run(c, "--init", tmp_path / "child", "--save", tmp_path / "grandchild")
    run(d, "--save", tmp_path / "apart")
    run(a, write_csv(tmp_path / "more.csv", rows(30, 4)), "--save", tmp_path / "again")

    def merge(*names):
        return cli("merge", *(tmp_path / name for name in names), "--save", tmp_path / "both")

    assert merge("grandchild", "apart").code == 0
    for heir in "child", "grandchild", "both":
        assert merge(heir, "again").fails(2, "0.csv", "--init", "count twice")


def test_merge_refuses_a_partition_that_one_model_inherited(cluster, tmp_path):
    topic = cluster.topic(3)
    cluster.produce(topic, rows(90), partition=None)
    for name, share, *init in ("a", "0"), ("b", "1", "--init", tmp_path / "a"), ("c", "0,2"):
        options = "--until-end", "--partitions", share, "--save", tmp_path / name
        assert run(cluster.url(topic), *options, *init).code == 0
    result = cli("merge", tmp_path / "b", tmp_path / "c", "--save", tmp_path / "both")
    assert result.fails(2, f"{topic}/0", "count twice")
