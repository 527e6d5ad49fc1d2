import shlex

import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.findings import CLEAN, findings_of, linear
from tests.report.pages import by_option, learn, report, write

ROWS = 2000
RNG = np.random.default_rng(0)
A, B, E = RNG.normal(size=(3, ROWS))
KM, HOUR = RNG.uniform(1, 20, ROWS), RNG.integers(0, 24, ROWS)
SHOP, LATE = np.arange(ROWS) % 4, np.arange(ROWS) > ROWS // 2
AR = lfilter([1], [1, -0.8], E)
AR_OF_SHOP = lfilter([1], [1, 0, 0, 0, -0.8], E)
INPUTS = {"a": A, "b": B, "km": KM, "hour": HOUR, "shop": [f"s{k}" for k in SHOP]}
LINE = 1000 + 2 * A - B
OWN = "--model tests.engine.own_models:with_steps"

# The kind of finding, the target, the run's options, and what the cure must say.
FAULTS = {
    "parabola": ("bend", LINE + A**2 + E, "", "a^2"),
    "wave": ("bend", LINE + 3 * np.sin(KM / 2) + E, "--features a,b,km", "spline(km)"),
    "codes": ("bend", LINE + 3 * np.sin(HOUR) + E, "--features a,b,hour", "--categorical hour"),
    "bend under --poly": ("bend", LINE + 3 * np.sin(2 * A) + E, "--poly 2", "a*b"),
    "bend for LMS": ("bend", LINE - 1000 + A**2 + E, "--model lms", "a^2"),
    "bend with keys": ("bend", LINE + SHOP * B + A**2 + E, "--key shop", "a^2"),
    "bend for own steps": ("bend", LINE + B**2 + E, OWN, "b^2"),
    "bend of a logarithm": ("bend", np.exp(A + 0.3 * B**2 + 0.3 * E), "--target log(y)", "b^2"),
    "relative noise": ("noise", 5e4 * KM * np.exp(0.2 * E), "--features km", "log(y)"),
    "counts": ("noise", RNG.poisson(3 * KM**2), "--features km,km^2", "sqrt(y)"),
    "noise with an input": ("noise", LINE + KM * E, "--features a,b,km", "--weight"),
    "noise against an input": ("noise", LINE + np.exp(-A) * E, "", "--weight"),
    "noise on both sides": ("noise", LINE + (0.2 + abs(B)) * E, "", "--weight"),
    "noise within keys": ("noise", LINE + (1 + SHOP) * np.exp(A) * E, "--key shop", "--weight"),
    "autocorrelation": ("autocorrelation", LINE + AR, "", "lag(y,1),lag(a,1),lag(b,1)"),
    "that under --lags": ("autocorrelation", LINE + AR, "--lags 1", "lag(y,1)"),
    "that of a logarithm": ("autocorrelation", np.exp(A + AR / 4), "--target log(y)", "lag(log(y)"),
    "that within keys": ("autocorrelation", LINE + SHOP + AR_OF_SHOP, "--absorb shop", "lag(y,1)"),
    "that beside text": ("autocorrelation", LINE + 4 * SHOP + AR, "--features a,b,shop", ""),
    "a step": ("drift", LINE + 3 * LATE + E, "", "--model adaptive"),
    "a slope that turns": ("drift", LINE - 4 * A * LATE + E, "--l2 1", "--model adaptive"),
    "a slow trend": ("drift", LINE + np.linspace(0, 3, ROWS) + E, "", "--model adaptive"),
    "drift with effects": ("drift", LINE + SHOP + 3 * LATE + E, "--absorb shop", "--half-life"),
    "drift with keys": ("drift", LINE + SHOP * A + 3 * LATE + E, "--key shop", "--model adaptive"),
    "a random walk": ("naive", LINE / 10 + E.cumsum(), "", "lag(y,1)"),
    "a missing intercept": ("naive", LINE + E, "--no-intercept", "--no-intercept"),
    "a walk for each key": ("naive", E.reshape(-1, 4).cumsum(0).ravel(), "--key shop", "lag(y,1)"),
}


def report_on(folder, columns, options):
    model = learn(folder, columns, *(word for k, v in options.items() for word in (k, *v)))
    own = shlex.split(OWN) if options.get("--model") == shlex.split(OWN)[1:] else []
    return report(folder, model, *own)


def cured(columns, options, finding):
    """The data and the options, after doing what the page says."""
    if formula := finding.get("formula"):
        name, value = formula.replace("^", "**").split(" = ")
        columns = columns | {name: eval(value, {"exp": np.exp} | columns)}
    options = {k: v for k, v in options.items() if k not in finding.get("without", "").split()}
    return columns, options | by_option(finding.get("with", ""))


@pytest.mark.parametrize(("kind", "y", "given", "cure"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_found_and_its_cure_removes_it(tmp_path, kind, y, given, cure):
    columns, options = INPUTS | {"y": y}, by_option(f"--features a,b {given}")
    page = report_on(tmp_path, columns, options)
    assert kind in page.kinds
    # A random walk has other faults by its nature.
    assert kind == "naive" or page.kinds == [kind]
    # A cure that serves two findings is spelled out with the first.
    up_to = page.findings[: page.kinds.index(kind) + 1]
    finding = [each for each in up_to if each.keys() & {"with", "without"}][-1]
    assert cure in finding.get("with", "") + finding.get("without", "")
    assert kind not in report_on(tmp_path, *cured(columns, options, finding)).kinds


def test_a_bend_is_blamed_on_its_input_and_not_on_one_that_goes_with_it(tmp_path):
    columns = {"near a": A + 0.5 * B, "a": A, "y": A**2 + E}
    (finding,) = report(tmp_path, learn(tmp_path, columns)).findings
    assert finding["title"] == "The errors bend against a."


def test_the_kept_rows_of_a_long_stream_show_autocorrelation(tmp_path):
    model = learn(tmp_path, {"a": A, "y": A + AR}, "--sample", 200)
    page = report(tmp_path, model)
    assert page.kinds == ["autocorrelation"] and "rows of the stream" in page.text


def test_new_rows_at_another_level_are_a_drift(tmp_path):
    columns = {"a": A, "y": A + E + 2 * LATE}
    model = learn(tmp_path, columns, rows=slice(1000))
    page = report(tmp_path, model, write(tmp_path / "new.csv", columns, slice(1001, None)))
    assert page.kinds[0] == "drift" and "above the predictions" in page.text


def test_a_fit_with_nearly_as_many_features_as_rows_loses_to_the_mean(tmp_path):
    columns = linear(np.random.default_rng(0), 400, inputs=40, signal=0.05)
    new = write(tmp_path / "new.csv", columns, slice(50, None))
    (finding,) = report(tmp_path, learn(tmp_path, columns, rows=slice(50)), new).findings
    assert "running mean" in finding["title"]
    model = learn(tmp_path, columns, *shlex.split(finding["with"]), rows=slice(50))
    assert not report(tmp_path, model, new).findings


def test_keys_that_have_their_own_models_may_have_their_own_noise(tmp_path):
    columns = INPUTS | {"y": (1 + SHOP) ** 2 * (100 + 5 * A + E)}
    assert not report(tmp_path, learn(tmp_path, columns, "--features", "a", "--key", "shop")).kinds


def test_the_rounding_of_a_perfect_fit_is_no_fault(tmp_path):
    page = report(tmp_path, learn(tmp_path, {"n": np.arange(500.0), "y": 1e6 + np.arange(500) / 3}))
    assert "No fault was found" in page.text


def test_clean_data_seldom_has_a_finding(tmp_path):
    """`benchmarks/findings.py` measures the rates closely."""
    rng = np.random.default_rng(0)
    found = [
        kinds
        for rows, how, options in CLEAN.values()
        for kinds in findings_of(linear(rng, 2 * min(rows, 2000), **how), tmp_path, **options)
    ]
    assert np.mean(list(map(bool, found))) <= 0.05
