import gzip

import numpy as np
import polars as pl
import pytest

from tests.engine.running import cli
from tests.report.pages import learn, report, write

A, E = np.random.default_rng(0).normal(size=(2, 500))
COLUMNS = {"a": A, "zone": ["north", "south"] * 250, "shop": ["x"] * 500, "y": A + E}
HALF = slice(250)


def status(page):
    files = page.tables["Files"].items()
    return {name.rpartition("/")[2]: row["learned by the model"] for name, row in files}


def test_a_learned_file_is_known_under_any_name(tmp_path):
    model = learn(tmp_path, COLUMNS, rows=HALF)
    (copy := tmp_path / "copy.csv.gz").write_bytes(
        gzip.compress((tmp_path / "learned.csv").read_bytes())
    )
    page = report(tmp_path, model, copy, write(tmp_path / "new.csv", COLUMNS, slice(250, None)))
    assert status(page) == {"copy.csv.gz": "yes", "new.csv": "no"}
    assert "in-sample" in page.text and page.fact("Learned from").endswith("learned.csv")


def test_a_file_that_has_grown_is_learned_in_part(tmp_path):
    model = learn(tmp_path, COLUMNS, rows=slice(200))
    page = report(tmp_path, model, write(tmp_path / "learned.csv", COLUMNS))
    assert status(page) == {"learned.csv": "its first 200 rows"}
    rows = [page.tables[f"Scores on the {kind} files"]["all rows"] for kind in ("learned", "given")]
    assert [row["rows"] for row in rows] == ["200", "300"]


def test_an_edited_file_is_not_said_to_be_new(tmp_path):
    model = learn(tmp_path, COLUMNS)
    page = report(tmp_path, model, write(tmp_path / "learned.csv", COLUMNS, slice(1, None)))
    assert status(page) == {"learned.csv": "not known"}
    assert "No scored rows" in report(tmp_path, model).text


def test_a_merged_model_knows_the_files_of_its_parts(tmp_path):
    sources = [tmp_path / "one.parquet", tmp_path / "two.parquet"]
    for source, part in zip(sources, pl.DataFrame(COLUMNS).iter_slices(250), strict=True):
        part.write_parquet(source)
        assert cli("run", source, "--target", "y", "--save", source.with_suffix("")).code == 0
    parts = [source.with_suffix("") for source in sources]
    assert (
        report(tmp_path, parts[0]).tables["Scores on the learned files"]["all rows"]["rows"]
        == "250"
    )
    assert cli("merge", *parts, "--save", tmp_path / "model").code == 0
    assert status(report(tmp_path, tmp_path / "model")) == {s.name: "yes" for s in sources}


@pytest.mark.parametrize(("option", "fate"), [("--key", "pooled model"), ("--absorb", "mean")])
def test_every_record_is_counted_and_new_categories_and_keys_are_named(tmp_path, option, fate):
    model = learn(tmp_path, COLUMNS, "--features", "a,zone", option, "shop")
    lines = ["oops,north,x,1"] * 300 + [",north,x,1"] * 60 + ["1,north,x,"] * 40
    lines += ["1,east,x,1"] * 30 + ["2,north,new,1"] * 70
    (new := tmp_path / "new.csv").write_text("\n".join(["a,zone,shop,y", *lines, ""]))
    page = report(tmp_path, model, new)
    assert list(page.tables["Files"][str(new)].values()) == ["no", "500", "100", "360", "40"]
    assert [row["records"] for row in page.tables["Rejected records"].values()] == ["300", "60"]
    assert "360 of the 500 records were rejected" in page.text
    assert "In 30 rows, zone is a category" in page.text and "such as 'east'" in page.text
    assert "In 70 rows, shop is a key that the model does not have, such as 'new'" in page.text
    assert fate in page.text


def test_rows_that_the_run_left_out_are_not_taken_for_learned_ones(tmp_path):
    choice = "--where", "zone=north"
    model = learn(tmp_path, COLUMNS, *choice)
    assert "other rows than the run learned" in report(tmp_path, model).text
    assert "passed over at least 250 rows" in report(tmp_path, model, tmp_path / "learned.csv").text
    page = report(tmp_path, model, *choice)
    assert page.tables["Scores on the learned files"]["all rows"]["rows"] == "250"


@pytest.mark.parametrize("inputs", [11, 210])
def test_the_inputs_that_matter_most_get_the_pictures(tmp_path, inputs):
    X = np.random.default_rng(1).normal(size=(inputs, 500))
    columns = {f"x{j}": x * (1000 if j == 0 else 1) for j, x in enumerate(X)}
    columns |= {
        "zone": COLUMNS["zone"],
        "y": 3 * X[-1] + X[1:10].sum(0) + np.arange(500) % 2 * 20 + E,
    }
    page = report(tmp_path, learn(tmp_path, columns, "--features", ",".join(list(columns)[:-1])))
    against = [name.split()[-1] for name in page.pictures if name.startswith("Residuals against")]
    assert against[:3] == ["prediction", "zone", f"x{inputs - 1}"]
    assert len(against) == 12 and "x0" not in against


def test_a_calendar_term_has_a_picture_in_place_of_its_time(tmp_path):
    columns = {"a": A, "ts": 1.7e9 + 3600 * np.arange(500), "y": A + np.arange(500) % 24 + E}
    page = report(tmp_path, learn(tmp_path, columns, "--features", "a,hour(ts)"))
    against = [name.split()[-1] for name in page.pictures if name.startswith("Residuals against")]
    assert against == ["prediction", "hour(ts)", "a"]
    assert list(page.tables["Coefficients"])[2:] == [f"hour(ts)={hour}" for hour in range(24)]
