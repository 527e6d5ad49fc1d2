from datetime import timedelta

import pytest

from streamreg.engine.settings import OPTIONS, flag, gather
from streamreg.errors import UsageError
from tests.engine.running import assert_fits, cli, rows, run, write_csv

NOTHING_TYPED = dict.fromkeys(OPTIONS)


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "run.toml").write_text(text)
        return tmp_path / "run.toml"

    return write


def test_an_option_overrides_a_variable_which_overrides_the_file(config, monkeypatch):
    path = config('half-life = "15m"\nwindow = 7\npoly = 2\nuntil_end = true\nfeatures = ["a,b"]')
    monkeypatch.setenv("STREAMREG_WINDOW", "8")
    monkeypatch.setenv("STREAMREG_POLY", "3")
    monkeypatch.setenv("STREAMREG_UNTIL_END", "false")
    settings = gather(NOTHING_TYPED | {"poly": "4", "target": ['y, "p,q"', "z"]}, path)
    assert (settings.half_life, settings.window, settings.poly) == (timedelta(minutes=15), 8, 4)
    assert (settings.target, settings.features) == (("y", "p,q", "z"), ("a,b",))
    assert settings.until_end is False


def test_a_run_needs_no_option_beside_its_config(tmp_path, config, monkeypatch):
    path = write_csv(tmp_path / "my rows.csv", rows(50))
    monkeypatch.setenv("STREAMREG_CONFIG", str(config(f"sources = '{path}'\ntarget = 'y'")))
    monkeypatch.setenv("STREAMREG_JSON", "1")
    assert_fits(cli("run").final, rows(50))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("halflife = 5", "Did you mean 'half_life'"),
        ("window = 1.5", "window in .* is '1.5'; expected a number of rows"),
        ("window = [1]", "expected a single value"),
        ("json = 'maybe'", "expected true or false"),
        ("window =", "not valid TOML"),
    ],
)
def test_a_wrong_config_names_the_key_and_what_was_expected(config, text, message):
    with pytest.raises(UsageError, match=message):
        gather(NOTHING_TYPED, config(text))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--window 0", "--window is '0'"),
        ("--half-life 5parsecs", "such as 15m"),
        ("--half-life 5m", "needs --time"),
        ("--metric-window 1e14", "too long"),
        ("--every 5", "such as 500ms, 5s"),
        ("--l2 -1", "from 0 up, or auto"),
        ("--l1 nan", "--l1 is 'nan'"),
        ("--model forest", "one of ols, lms"),
        ("--model lms --window 5", "--window"),
        ("--learning-rate 0.1", "--model lms"),
        ("--features y", "both the target and a feature"),
        ("--rename b", "OLD=NEW"),
        ("--start latest", "for topics"),
        ("--windw 5", "--window"),
        ("--save in.csv", "also a source"),
        ("--predictions out --snapshots out", "also the output of"),
        ("--save nowhere/model", "no folder"),
        ("--snapshots out.csv", ".jsonl"),
        ("--state in.csv", "expected a folder"),
        ("--init nothing", "there is no nothing"),
        ("kafka://127.0.0.1/topic", "either files or topics"),
    ],
)
def test_wrong_usage_exits_with_2_and_one_line(tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    before = write_csv(tmp_path / "in.csv", rows(5)).read_text()
    result = run("in.csv", *options.split())
    assert result.fails(2, words), result.err
    assert len(result.err.splitlines()) == 1
    assert (tmp_path / "in.csv").read_text() == before


def test_every_option_is_in_the_manual(request):
    manual = (request.config.rootpath / "docs" / "command-line.md").read_text()
    assert [name for name in OPTIONS if f"`{flag(name)}" not in manual] == ["sources"]
