"""Ctrl-C, or any signal handler, finds the model of some first rows of its stream."""

import contextlib
import copy
import inspect
import itertools
import signal
import sys
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

import streamreg as sr
from streamreg.features import Lags, OneHot, blocks
from streamreg.models import base
from tests.atomic_subjects import ROWS, SUBJECTS, state_of

every_subject = pytest.mark.parametrize("subject", SUBJECTS.values(), ids=SUBJECTS)


@contextlib.contextmanager
def handled(number, handler):
    before = signal.signal(number, handler)
    try:
        yield
        assert signal.getsignal(number) is handler
    finally:
        signal.signal(number, before)


def with_signal_at(moment, number, call):
    """Run `call`, with a real signal at this one of the moments where Python looks for signals.

    Returns how many such moments there were.
    """
    moments = itertools.count()

    def watch(frame, event, argument):
        # A generator that is being closed is "called" too, where nothing can be raised.
        called = event == "call" and not frame.f_code.co_flags & inspect.CO_GENERATOR
        if (called or event == "c_return") and next(moments) == moment:
            signal.raise_signal(number)

    sys.setprofile(watch)
    try:
        call()
    finally:
        sys.setprofile(None)
    return next(moments)


def calls_of(method):
    size, rows = (1, 20) if method == "one" else (6, ROWS)
    return [range(start, start + size) for start in range(0, rows, size)]


@pytest.mark.parametrize("method", ["one", "many", "predict"])
@every_subject
def test_ctrl_c_at_a_random_moment_leaves_a_call_whole_or_undone(subject, method, tmp_path):
    rng, model, unbroken = np.random.default_rng(0), subject.make(), subject.make()
    after = state_of(unbroken)
    with handled(signal.SIGINT, signal.default_int_handler):
        for rows in calls_of(method):

            def call(each, rows=rows):
                subject.teach(each, rows, method)
                if rows.stop % 12 == 0:
                    subject.read(each)

            before = after
            moments = with_signal_at(-1, None, lambda call=call: call(unbroken))
            after = state_of(unbroken)
            with contextlib.suppress(KeyboardInterrupt):
                moment = rng.integers(moments)
                reached = with_signal_at(moment, signal.SIGINT, lambda call=call: call(model))
                assert reached <= moment + 1, "the interrupt was lost"
            found = state_of(model)
            if found != after:
                assert found == before
                call(model)
    sr.save(model, tmp_path / "model")
    assert state_of(sr.load(tmp_path / "model")) == after


@every_subject
def test_no_python_code_runs_unguarded_within_a_row(subject):
    """A handler that runs within any function sees the state before the row, or after it."""
    model, seen, tried = subject.make(), [], Counter()

    def watch(frame, event, argument):
        place = frame.f_code, frame.f_back.f_code, frame.f_back.f_lineno
        if event == "call" and signal.getsignal(signal.SIGTERM) is look_now and tried[place] < 2:
            tried[place] += 1
            signal.raise_signal(signal.SIGTERM)

    def look_now(*_):
        seen.append(subject.state_of(model))

    with handled(signal.SIGTERM, look_now):
        for i in range(ROWS):
            before = subject.state_of(model)
            sys.setprofile(watch)
            try:
                subject.teach(model, [i])
            finally:
                sys.setprofile(None)
            assert all(state == before or state == subject.state_of(model) for state in seen)
            seen.clear()
    assert tried


LONG = {
    "exact": sr.LinearRegression,
    "half-life": lambda: sr.LinearRegression(half_life=500),
    "auto": lambda: sr.LinearRegression(l2="auto"),
    "LMS": sr.LMS,
    "keys": lambda: sr.PerKey(sr.LinearRegression()),
    "lags": lambda: Lags(2) | sr.LinearRegression(),
    "steps and keys": lambda: OneHot() | sr.PerKey(sr.LinearRegression()),
}


@pytest.mark.parametrize("method", ["learn_many", "predict_learn_many"])
@pytest.mark.parametrize("name", LONG)
def test_a_long_block_stops_for_ctrl_c_at_the_end_of_a_row(name, method, monkeypatch):
    monkeypatch.setattr(base, "PART_VALUES", 30)
    monkeypatch.setattr(blocks, "SLICE_VALUES", 300)
    rng = np.random.default_rng(0)
    X, y, keys = rng.normal(size=(600, 2)), rng.normal(size=600), np.arange(600) // 30
    model, saved = LONG[name](), []

    def teach(each, rows):
        key = {"key": keys[:rows]} if "keys" in name else {}
        getattr(each, method)(X[:rows], y[:rows], **key)

    def save_and_stop(*_):
        saved.append(copy.deepcopy(model))
        raise KeyboardInterrupt

    moments = with_signal_at(-1, None, lambda: teach(LONG[name](), 600))
    with handled(signal.SIGINT, save_and_stop), pytest.raises(KeyboardInterrupt):
        with_signal_at(moments // 2, signal.SIGINT, lambda: teach(model, 600))
    assert 0 < saved[0].n < 590
    for found in saved[0], model:
        expected = LONG[name]()
        teach(expected, found.n and found.n + getattr(found, "lead_in", 0))
        assert state_of(found) == pytest.approx(state_of(expected))


def test_a_timer_that_keeps_interrupting_loses_no_row_and_repeats_none():
    rng = np.random.default_rng(0)
    X = [{"x": x, "text": f"c{k}"} for x, k in zip(rng.normal(size=300), range(300), strict=True)]
    model, expected = (OneHot() | sr.PerKey(sr.LMS()) for _ in range(2))
    armed, interrupts = False, 0

    def interrupt(*_):
        if armed:
            raise KeyboardInterrupt

    with handled(signal.SIGALRM, interrupt):
        signal.setitimer(signal.ITIMER_REAL, 2e-4, 2e-4)
        try:
            while (i := model.n) < 300:
                try:
                    armed = True
                    model.learn_one(X[i], i % 5, key=i % 50)
                    armed = False
                except KeyboardInterrupt:
                    armed, interrupts = False, interrupts + 1
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    for i in range(300):
        expected.learn_one(X[i], i % 5, key=i % 50)
    assert interrupts > 5
    assert state_of(model) == state_of(expected)


def test_a_handler_may_save_a_model_that_is_reading_a_row(tmp_path):
    class Signalling(Fraction):
        def __float__(self):
            signal.raise_signal(signal.SIGTERM)
            return 1.0

    model = sr.LinearRegression()
    model.learn_one({"x": 0.0}, 1.0)
    with handled(signal.SIGTERM, lambda *_: sr.save(model, tmp_path / "model")):
        model.learn_one({"x": Signalling()}, 3.0)
    assert (sr.load(tmp_path / "model").n, model.weights) == (1, {"x": 2.0})
