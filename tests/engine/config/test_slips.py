"""What a run does about a slip in its command."""

import pytest

import streamreg as sr
from streamreg import persist
from streamreg.engine.checkpoint.protocol import CURRENT
from streamreg.persist import read_document, write_document
from tests.engine.running import cli, rows, run, write_csv


@pytest.fixture
def source(tmp_path):
    return write_csv(tmp_path / "in.csv", rows(50))


def test_save_replaces_only_a_model_or_an_empty_file(source, tmp_path):
    other, models = write_csv(tmp_path / "more.csv", rows(9)), [tmp_path / "1", tmp_path / "2"]
    data = other.read_bytes()
    models[0].touch()
    for path, model in (source, models[0]), (source, models[0]), (other, models[1]):
        assert run(path, "--save", model).code == 0
    for command in ("run", source, "--target", "y"), ("demo", "--rows", 9), ("merge", *models):
        assert cli(*command, "--save", other).fails(2, "not a saved model")
    assert other.read_bytes() == data


def test_the_model_of_init_names_the_target(source, tmp_path):
    run(source, "--save", tmp_path / "model")
    more = write_csv(tmp_path / "more.csv", rows(9))
    assert cli("run", more, "--init", tmp_path / "model", "--json").final["rows"] == 59


@pytest.mark.parametrize("time", ["20240102060000", "02/Jan/2024:06:00:00"])
def test_times_that_all_fail_point_to_their_option(tmp_path, time):
    path = write_csv(tmp_path / "in.csv", [row | {"t": time} for row in rows(5)])
    assert run(path, "--time", "t").fails(1, "nothing was learned", "--time-format")


def test_predict_counts_the_categories_that_the_model_never_met(tmp_path):
    def zoned(name, zones):
        pairs = zip(rows(len(zones)), zones, strict=True)
        return write_csv(tmp_path / name, [row | {"b": zone} for row, zone in pairs])

    run(known := zoned("known.csv", "nse" * 9), "--save", tmp_path / "model")
    assert "category" not in cli("predict", tmp_path / "model", known).err
    told = cli("predict", tmp_path / "model", zoned("new.csv", "nNsWW")).err
    assert "in 3 rows b is a category" in told
    assert "such as 'N'" in told


@pytest.mark.parametrize("part", ["model", "run", "fields"])
def test_a_checkpoint_with_a_part_of_another_kind_is_refused(source, tmp_path, part):
    run(source, "--state", state := tmp_path / "state")
    write_document(state / CURRENT, read_document(state / CURRENT) | {part: [1]})
    assert run(source, "--state", state).fails(1, "not as streamreg writes it")
    assert part == "run" or cli("summary", state).fails(1, "not as streamreg writes it")


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (persist, "FORMAT", 99),
        (sr.LinearRegression, "_kind", "Forest"),
        (sr.LinearRegression, "_get_options", lambda _: {"depth": 3}),
    ],
)
def test_a_checkpoint_of_a_later_release_is_incompatible_and_left_alone(
    source, tmp_path, monkeypatch, owner, name, value
):
    run(source, "--state", state := tmp_path / "state")
    document = read_document(state / CURRENT)
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, value)
        write_document(state / CURRENT, document, verify=False)
    before = (state / CURRENT).read_bytes()
    result = run(source, "--state", state)
    assert result.fails(1, "intact, but incompatible")
    assert "delete" not in result.err
    assert (state / CURRENT).read_bytes() == before


@pytest.mark.parametrize("option", ["--state", "--save", "--init"])
@pytest.mark.parametrize("url", ["s3://me:secret@bucket/x", "hdfs://a/b", "file:///x"])
def test_a_url_is_not_taken_for_a_local_path(source, tmp_path, monkeypatch, option, url):
    monkeypatch.chdir(tmp_path)
    before = list(tmp_path.iterdir())
    result = run(source, option, url)
    assert result.fails(2, option, "not a URL")
    assert "secret" not in result.err
    assert list(tmp_path.iterdir()) == before
