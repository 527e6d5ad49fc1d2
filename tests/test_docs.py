"""The manual's links and examples. pytest itself runs the `>>>` sessions in it."""

import re
import runpy
import shlex
from itertools import takewhile
from pathlib import Path

import pytest

from tests.engine.running import cli
from tests.tutorial import follow_tutorial

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_the_tutorial_runs_and_prints_what_it_shows(cluster, tmp_path):
    follow_tutorial(tmp_path, cluster.url(cluster.topic()))


def commands_on_files(page):
    """The page's `streamreg` commands that read no topic and need no Spark."""
    lines = re.findall(r"^streamreg (\w+ (?:rides|zones)\..*)", page.read_text(), re.M)
    lines = [line for line in lines if not re.search("kafka://|--spark", line)]
    return [list(takewhile(">".__ne__, shlex.split(line, comments=True))) for line in lines]


@pytest.mark.parametrize("page", list(filter(commands_on_files, PAGES)), ids=lambda page: page.name)
def test_the_commands_on_files_run_on_the_example_rides(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples" / "rides.py")
    for command in commands_on_files(page):
        result = cli(*command)
        assert (result.code, "warning" in result.err) == (0, False), (command, result.err)


def test_the_example_rides_have_their_stated_tariff_and_replace_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples" / "rides.py")
    features = ("--features", "km,minutes,night,rain,zone")
    fit = cli("run", "rides.csv", "--target", "fare", *features, "--json").final["weights"]
    airport = fit["zone=airport"] - fit["zone=north"]
    found = [fit["km"], fit["minutes"], fit["night"], fit["rain"], airport]
    assert found == pytest.approx([1.2, 0.3, 2, 1, 4], rel=0.05)
    with pytest.raises(SystemExit, match="already here"):
        runpy.run_path(ROOT / "examples" / "rides.py")


@pytest.mark.parametrize("name", ["own_step", "river_tree"])
def test_the_examples_of_own_models_learn_each_ride_once(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples" / "rides.py")
    rides = len(Path("rides.csv").read_text().splitlines()) - 1
    for _ in range(2):
        final = runpy.run_path(ROOT / "examples" / f"{name}.py", run_name="__main__")["final"]
        assert final.rows == rides
        assert final.total.r2 > 0.8


def test_the_loop_example_finds_its_tariff():
    model = runpy.run_path(ROOT / "examples" / "loop.py")["model"]
    assert model.weights == pytest.approx({"km": 1.2, "minutes": 0.3}, abs=0.01)


def test_the_river_example_beats_rivers_default(capsys):
    runpy.run_path(ROOT / "examples" / "river_pipeline.py")
    river, ours = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert ours < river
