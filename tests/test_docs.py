"""The manual's links and examples. pytest itself runs the `>>>` sessions in it."""

import re
import runpy
from pathlib import Path

import pytest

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


def test_the_loop_example_finds_its_tariff():
    model = runpy.run_path(ROOT / "examples" / "loop.py")["model"]
    assert model.weights == pytest.approx({"km": 1.2, "minutes": 0.3}, abs=0.01)


def test_the_river_example_beats_rivers_default(capsys):
    runpy.run_path(ROOT / "examples" / "river_pipeline.py")
    river, ours = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert ours < river
