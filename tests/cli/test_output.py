import io
from contextlib import ExitStack, redirect_stderr

import pytest

from streamreg.cli.live import LiveView
from streamreg.engine.config.settings import OPTIONS, flag
from streamreg.runner import open_engine
from tests.engine.running import batch_fit, cli, rows, settings_for, write_csv

RECORDS = rows(100)
HOSTILE = "[red]x[/bold]\x1b[2J"


@pytest.fixture
def hostile(tmp_path):
    records = [record | {"b": HOSTILE if i % 2 else "plain"} for i, record in enumerate(RECORDS)]
    return write_csv(tmp_path / "in.csv", [*records, f"{HOSTILE},plain,1"])


def test_without_a_terminal_the_result_is_plain_text_and_the_log_is_on_stderr(tmp_path):
    result = cli("run", write_csv(tmp_path / "in.csv", RECORDS), "--target", "y")
    cells = dict(line.split() for line in result.out.splitlines()[-3:])
    assert [float(cell) for cell in cells.values()] == pytest.approx(batch_fit(RECORDS), rel=1e-5)
    assert result.out.startswith("100 rows learned")
    assert "a, b" in result.err


def test_the_result_lists_a_columns_categories_together_and_in_order(tmp_path):
    records = [r | {"a": [10, 9, 2][i % 3], "b": "qp"[i % 2]} for i, r in enumerate(RECORDS)]
    source = write_csv(tmp_path / "in.csv", records)
    result = cli("run", source, "--target", "y", "--features", "a,b", "--categorical", "a")
    names = [line.split()[0] for line in result.out.splitlines()[-5:]]
    assert names == ["a=2", "a=9", "a=10", "b=p", "b=q"]


def test_the_result_says_why_it_has_no_scores(tmp_path):
    source = write_csv(tmp_path / "in.csv", RECORDS[:10])
    assert "--warmup 0" in cli("run", source, "--target", "y").out
    assert "test-then-train" in cli("run", source, "--target", "y", "--warmup", 0).out


def test_users_text_cannot_steer_a_terminal(hostile, tmp_path):
    model = tmp_path / "model"
    learning = cli("run", hostile, "--target", "y", "--features", "a,b", "--save", model)
    for output in learning.out, learning.err, cli("summary", model).out:
        assert "[red]x[/bold]" in output
        assert "\x1b" not in output


def test_the_live_view_shows_progress_scores_and_weights_as_text(hostile, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    screen = io.StringIO()
    with ExitStack() as closing, redirect_stderr(screen):
        engine = open_engine(settings_for(hostile), closing)
        with LiveView(engine) as view:
            view.redraw()
            engine.run()
            view.redraw()
    for text in "100 rows learned", "100%", "rolling RMSE", "b=[red]x[/bold]", "rejected: ":
        assert text in screen.getvalue()
    assert "\x1b[2J" not in screen.getvalue()


@pytest.mark.parametrize("command", ["", "demo", "run", "summary", "predict", "merge", "replay"])
def test_every_command_has_help(command):
    result = cli(*([command, "--help"] if command else []))
    assert (result.code, "Usage: streamreg" in result.out) == (0, True)


def test_the_help_of_run_leads_with_examples_and_names_every_option():
    short, whole = cli("run", "--help").out, cli("run", "--help-all").out
    assert len(short.splitlines()) < 50
    assert short.index("streamreg run rides.csv") < short.index("--features A,B")
    assert {flag(name) for name in OPTIONS} - set(short.split()) == {"--sources"}
    assert "Lasso penalty" in whole
