from datetime import timedelta

import pytest

from streamreg.engine.config import values
from streamreg.engine.config.settings import OPTIONS, flag, gather, split_lists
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
    settings = gather(
        NOTHING_TYPED | {"poly": "4", "target": split_lists("target", ['y, "p,q"', "z"])}, path
    )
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


def test_a_file_may_have_a_name_that_begins_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "~copy.csv", rows(30))
    assert_fits(run("~copy.csv", "--save", "~m", "--snapshots", "~s.jsonl").final, rows(30))
    assert {path.name for path in tmp_path.iterdir()} == {"~copy.csv", "~m", "~s.jsonl"}


def test_a_url_in_place_of_a_file_is_refused_without_its_password(tmp_path):
    url, path = "https://bob:hunter2@127.0.0.1/rows", write_csv(tmp_path / "rows.csv", rows(3))
    for result in run(url), run(path, "--predictions", url):
        assert result.fails(2, "file")
        assert "hunter2" not in result.err


@pytest.mark.parametrize("text", ["1.5ms", "1h30m", "0.25s", "36500d", "500"])
def test_a_span_is_spelled_so_that_it_can_be_typed_again(text):
    assert values.span(values.spelled(values.span(text))) == values.span(text)


def test_a_host_that_cannot_be_a_name_is_refused():
    assert values.address("my-host.example:80") == ("my-host.example", 80)
    with pytest.raises(ValueError, match="HOST:PORT"):
        values.address("a..b:80")
