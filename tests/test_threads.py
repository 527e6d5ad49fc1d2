"""Every public call is atomic, whatever other threads do with the same object."""

import copy
import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import streamreg as sr
from streamreg.features import OneHot
from streamreg.kernels.base import lock
from tests.atomic_subjects import ROWS, SUBJECTS


@pytest.fixture(autouse=True)
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def together(*jobs):
    barrier = threading.Barrier(len(jobs))
    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [pool.submit(lambda job=job: (barrier.wait(), job())[1]) for job in jobs]
        return [future.result() for future in futures]


class Parked:
    """A number whose reading keeps its thread inside a call, until it is let go."""

    def __init__(self):
        self.inside, self.go = threading.Event(), threading.Event()

    def __float__(self):
        self.inside.set()
        assert self.go.wait(30)
        return 1.0

    def in_thread(self, call):
        thread = threading.Thread(target=call)
        thread.start()
        assert self.inside.wait(30)
        return thread


@pytest.mark.parametrize("subject", SUBJECTS.values(), ids=SUBJECTS)
def test_readers_see_whole_calls_and_do_not_disturb_the_learner(subject, tmp_path):
    methods = np.random.default_rng(0).choice(["one", "many", "predict"], ROWS // 6)
    calls = []
    for start, method in zip(range(0, ROWS, 6), methods, strict=True):
        rows = range(start, start + 6)
        calls += [([i], method) for i in rows] if method == "one" else [(rows, method)]
    model, alone, done = subject.make(), subject.make(), threading.Event()
    look = subject.state_of
    states = [look(alone)]
    for call in calls:
        subject.teach(alone, *call)
        states.append(look(alone))

    def learn():
        try:
            for call in calls:
                subject.teach(model, *call)
        finally:
            done.set()

    def copies(take):
        found = [take()]
        while not done.is_set():
            subject.read(model)
            found.append(take())
        return found[:: 1 + len(found) // 10]

    def through_a_file():
        sr.save(model, tmp_path / "model")
        return sr.load(tmp_path / "model")

    takers = [
        lambda: copy.deepcopy(model),
        lambda: pickle.loads(pickle.dumps(model)),
        through_a_file,
        through_a_file,
    ]
    _, *found = together(learn, *[lambda take=take: copies(take) for take in takers])
    assert look(model) == states[-1]
    assert all(look(each) in states for some in found for each in some)


@pytest.mark.parametrize("subject", SUBJECTS.values(), ids=SUBJECTS)
def test_rows_from_several_threads_all_count(subject):
    model, alone = subject.make(), subject.make()

    def teach(each, method):
        for start in range(0, ROWS, 6):
            subject.teach(each, range(start, start + 6), method)

    def count(each):
        each = copy.deepcopy(each)
        if "step" in subject.form:
            return each.steps[0]._rows
        return each.rows if subject.form == "sample" else each.n

    methods = ["one", "many", "predict"]
    together(*[lambda method=method: teach(model, method) for method in methods])
    for method in methods:
        teach(alone, method)
    assert count(model) == count(alone) >= ROWS


@pytest.mark.parametrize("keyed", [False, True])
def test_long_blocks_from_two_threads_give_the_batch_fit(keyed):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20, 5000, 3)), rng.normal(size=(20, 5000))
    model = sr.PerKey(sr.LinearRegression()) if keyed else sr.LinearRegression()
    key = {"key": np.arange(5000) % 7} if keyed else {}

    def learn(first):
        for k in range(first, 20, 2):
            model.predict_learn_many(X[k], y[k], **key)

    together(lambda: learn(0), lambda: learn(1))
    design = np.column_stack([np.ones(y.size), X.reshape(-1, 3)])
    assert model.n == y.size
    np.testing.assert_allclose(
        [model.intercept, *model.coef], np.linalg.lstsq(design, y.ravel(), rcond=None)[0]
    )


@pytest.mark.parametrize("name", ["exact", "keys", "steps and keys", "moments"])
def test_two_models_may_merge_into_each_other_at_once(name):
    subject = SUBJECTS[name]
    for _ in range(10):
        a, b = subject.make(), subject.make()
        subject.teach(a, range(6), "many")
        subject.teach(b, range(6, 12), "many")
        together(lambda a=a, b=b: a.merge(b), lambda a=a, b=b: b.merge(a))
        assert sorted([a.n, b.n]) == [12, 18]


def test_a_part_waits_for_its_whole_but_another_model_does_not():
    model, parked = OneHot() | sr.PerKey(sr.LinearRegression()), Parked()
    learner = parked.in_thread(lambda: model.learn_one({"x": parked, "c": "a"}, 1.0, key=1))
    assert sr.LinearRegression().predict_one({"x": 1.0}) == 0
    readers = [lambda: model.steps[0].categories, lambda: model.estimator.pooled.n]
    threading.Timer(0.05, parked.go.set).start()
    assert together(*readers) == [{"c": ["a"]}, 1]
    learner.join()


def test_a_pickle_keeps_a_pipeline_and_its_estimator_as_one():
    model = OneHot() | sr.LinearRegression()
    for twin, estimator in [
        pickle.loads(pickle.dumps((model, model.estimator))),
        copy.deepcopy((model, model.estimator)),
    ]:
        assert twin.estimator is estimator
    with pytest.raises((AttributeError, pickle.PicklingError)):
        model.learn_one({lambda: 0: 1.0}, 1.0)
        pickle.dumps(model)
    assert together(lambda: model.n) == [1]


def test_ctrl_c_ends_a_wait_for_another_thread():
    model, parked = sr.LinearRegression(), Parked()
    learner = parked.in_thread(lambda: model.learn_one({"x": parked}, 1.0))
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            model.predict_one({"x": 1.0})
    finally:
        signal.signal(signal.SIGALRM, before)
        parked.go.set()
        learner.join()
    assert model.n == 1


def in_child(check):
    if not (child := os.fork()):
        try:
            signal.alarm(20)
            os._exit(0 if check() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_waits_for_a_call_in_another_thread(monkeypatch):
    model, parked = sr.LinearRegression(), Parked()
    learner = parked.in_thread(lambda: model.learn_one({"x": parked}, 3.0))
    threading.Timer(0.05, parked.go.set).start()
    assert in_child(lambda: model.predict_one({"x": 1.0}) == 3.0)
    learner.join()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_fork_that_could_not_wait_only_a_half_changed_model_is_refused(monkeypatch):
    monkeypatch.setattr(lock, "FORK_WAIT_SECONDS", 0.01)
    reading, changing, parked = sr.LinearRegression(), sr.LinearRegression(), [Parked(), Parked()]
    threads = [
        parked[0].in_thread(lambda: reading.learn_one({"x": parked[0]}, 3.0)),
        parked[1].in_thread(lambda: changing.learn_many([[parked[1]]], [3.0])),
    ]

    def check():
        reading.learn_one({"x": 1.0}, 5.0)
        with pytest.raises(RuntimeError, match="forked"):
            changing.predict_one([1.0])
        return (reading.n, reading.intercept) == (1, 5.0)

    passed = in_child(check)
    for each, thread in zip(parked, threads, strict=True):
        each.go.set()
        thread.join()
    assert passed
