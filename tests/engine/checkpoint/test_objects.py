import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import timedelta

import pytest

import streamreg as sr
from streamreg.engine.checkpoint import bucket, lease, objects
from streamreg.engine.checkpoint.bucket import Bucket
from streamreg.engine.checkpoint.objects import FOLDER, ObjectStore
from streamreg.engine.checkpoint.protocol import LeaseLost, StoreFailure
from streamreg.engine.config.values import place
from tests.engine.running import (
    Clock,
    assert_fits,
    cli,
    engine_by_steps,
    read_jsonl,
    rows,
    run,
    settings_for,
    step_until,
    write_csv,
)
from tests.kafka_cluster import wait_until
from tests.object_store import USE_SERVER, error

RECORDS = rows(300)


@pytest.fixture
def grow(tmp_path):
    return lambda count: write_csv(tmp_path / "in.csv", RECORDS[:count])


@pytest.fixture
def process(s3):
    """Opens the store as another process would. Its clock stands still, so it never renews."""
    with ExitStack() as stack:

        def opened(most_bytes=10**9):
            clock = Clock()
            store = stack.enter_context(closing(ObjectStore(place(s3.url), most_bytes, clock)))
            store.clock = clock
            return store

        yield opened
        s3.fault = None


def of_rows(count):
    return {"run": {"rows": count}}


def take_over(store):
    assert not store.take_lease()
    store.clock.now += lease.LAPSE_SECONDS
    assert store.take_lease()


def stored(s3):
    return set(Bucket(place(s3.url)).sizes(FOLDER))


def test_a_run_resumes_from_a_url_and_every_command_reads_it(s3, grow, tmp_path):
    run(grow(100), "--state", s3.url)
    assert_fits(run(grow(300), "--state", s3.url).final, RECORDS)
    assert sr.load(s3.url).n == 300
    assert '"n":300' in cli("summary", s3.url, "--json").out
    assert len(cli("predict", s3.url, grow(300)).out.splitlines()) == 301
    assert cli("report", s3.url, "--output", tmp_path / "report.html").code == 0
    more = rows(50, seed=1)
    other, saved = write_csv(tmp_path / "more.csv", more), tmp_path / "more.model"
    assert_fits(run(other, "--init", s3.url).final, RECORDS + more)
    run(other, "--save", saved)
    assert cli("merge", s3.url, saved, "--save", saved).code == 0
    assert sr.load(saved).n == 350
    assert cli("merge", s3.url, s3.url + "/", "--save", saved).fails(2, "the same")


def test_an_uploaded_model_can_be_read_and_a_copied_checkpoint_resumed(s3, grow, tmp_path):
    run(grow(100), "--state", tmp_path / "state", "--save", tmp_path / "model")
    for name, file in ("model", "model"), ("moved/checkpoint", "state/checkpoint"):
        Bucket(place(s3.url)).put(name, (tmp_path / file).read_bytes())
    assert run(grow(300), "--state", f"{s3.url}/model").fails(2, "is a file", "--init")
    assert sr.load(f"{s3.url}/model").n == 100
    result = run(grow(300), "--state", f"{s3.url}/moved")
    assert "after 100 rows" in result.err
    assert_fits(result.final, RECORDS)


def test_a_last_line_that_is_finished_later_is_redone(s3, grow):
    source = grow(100)
    whole = source.read_text()
    source.write_text(whole[:-8])
    run(source, "--state", s3.url)
    source.write_text(whole)
    assert_fits(run(source, "--state", s3.url).final, RECORDS[:100])


def test_a_frozen_leader_cannot_overwrite_its_successors_checkpoint(s3, process):
    frozen, successor = process(most_bytes=0), process()
    assert frozen.take_lease()
    frozen.write(of_rows(1))
    take_over(successor)
    successor.write(of_rows(2))
    with pytest.raises(LeaseLost, match="taken over by"):
        frozen.write(of_rows(3))
    with pytest.raises(LeaseLost):
        frozen.doubt()
    frozen.close()
    assert [entry.stamp.rows for entry in process().history()] == [1, 2]
    assert successor.read()["run"] == {"rows": 2}
    successor.close()
    last = process()
    assert last.take_lease()
    last.write(of_rows(4))
    assert stored(s3) == {entry.name for entry in last.history()}


def test_a_leader_that_freezes_before_it_tidies_deletes_nothing_of_its_successor(s3, process):
    frozen, successor = process(), process()
    assert frozen.take_lease()

    def freeze(request):
        if "list-type" in request.path:
            s3.fault = None
            take_over(successor)
            successor.write(of_rows(2))

    s3.fault = freeze
    frozen.write(of_rows(1))
    assert process().read()["run"] == {"rows": 2}


def test_of_two_that_ask_at_once_one_gets_the_lease(process):
    rivals = [process() for _ in range(3)]
    with ThreadPoolExecutor(2) as pool:
        for _ in range(2):
            taken = list(pool.map(ObjectStore.take_lease, rivals[:2]))
            assert sum(taken) == 1
            rivals.pop(taken.index(True)).close()


def test_a_lease_that_is_renewed_is_not_taken(s3, process, grow, monkeypatch):
    leader, other = process(), process()
    assert leader.take_lease()
    for count in range(3):
        assert not other.take_lease()
        leader.write(of_rows(count))
        other.clock.now += 10 * lease.LAPSE_SECONDS
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.0)
    assert run(grow(10), "--state", s3.url).fails(1, "another streamreg process", "--standby")
    assert cli("rollback", s3.url, "--to", "2100-01-01").fails(1, "another streamreg process")


def test_a_write_whose_answer_is_lost_does_not_cost_the_lease(s3, process):
    leader = process()
    assert leader.take_lease()

    def lose_answer(request):
        if request.path.endswith("/lease") and request.command == "PUT":
            request.pass_on()
            s3.fault = None
            return error(503, "SlowDown")
        return None

    s3.fault = lose_answer
    leader.write(of_rows(1))
    assert [entry.stamp.rows for entry in process().history()] == [1]
    assert leader.doubt() is None


@pytest.mark.parametrize("ignored", ["if-match", "if-none-match"])
def test_a_store_that_ignores_conditions_is_refused(s3, grow, ignored):
    s3.fault = lambda request: request.pass_on(ignored)
    result = run(grow(10), "--state", s3.url)
    # A real server sees that the header was signed, and is missing.
    assert result.fails(1, "refused the login" if USE_SERVER else "ignores conditional writes")


def test_a_damaged_checkpoint_falls_back_and_a_deleted_lease_is_made_again(s3, grow, process):
    for count in 100, 200:
        run(grow(count), "--state", s3.url)
    objects = Bucket(place(s3.url))
    objects.put(process().history()[-1].name, b"spoiled")
    objects.delete(["lease"])
    result = run(grow(300), "--state", s3.url)
    assert "Falling back" in result.err
    assert_fits(result.final, RECORDS)
    assert [entry.stamp.rows for entry in process().history()] == [100, 300]


def test_thinning_deletes_its_own_objects_and_no_others(s3, process):
    Bucket(place(s3.url)).put(f"{FOLDER}/notes.1", b"mine")
    leader = process(most_bytes=0)
    assert leader.take_lease()
    for count in range(4):
        leader.write(of_rows(count))
    assert [entry.stamp.rows for entry in leader.history()] == [2, 3]
    assert stored(s3) == {f"{FOLDER}/notes.1", *(entry.name for entry in leader.history())}


@pytest.fixture
def leading(s3, grow, tmp_path):
    """An engine that has learned some of its rows, and the file of its predictions."""
    out = tmp_path / "predictions.jsonl"
    settings = settings_for(grow(300), state=place(s3.url), predictions=(str(out),))
    with engine_by_steps(settings) as engine:
        step_until(engine, lambda: engine.snapshot.rows, "some rows", tick=0.1)
        yield engine, out
        s3.fault = None


def test_a_leader_that_is_cut_off_falls_silent_and_then_goes_on(s3, leading):
    engine, out = leading
    s3.fault = lambda request: error(403, "ExpiredToken")
    engine.clock.now += lease.TRUST_SECONDS
    before = out.read_text(), engine.snapshot
    step_until(engine, lambda: "refused the login" in (engine.problem() or ""), "the cause")
    assert (out.read_text(), engine.snapshot) == before
    s3.fault = None
    assert engine.run().rows == sr.load(s3.url).n == 300
    assert [line["line"] for line in read_jsonl(out)] == list(range(2, 302))


def test_a_leader_that_freezes_in_a_batch_publishes_none_of_it(s3, leading, process, monkeypatch):
    engine, out = leading
    before, train = (out.read_text(), engine.snapshot), engine.trainer.train

    def freezing(*arguments):
        take_over(process())
        engine.clock.now += lease.LAPSE_SECONDS
        return train(*arguments)

    monkeypatch.setattr(engine.trainer, "train", freezing)
    with pytest.raises(LeaseLost):
        engine.run()
    assert (out.read_text(), engine.snapshot) == before
    assert engine.trainer.counts.rows > sr.load(s3.url).n


def test_a_full_store_is_named_and_its_last_checkpoint_stands(s3, grow):
    run(grow(100), "--state", s3.url)
    s3.fault = lambda request: len(request.body) > 5000 and error(400, "QuotaExceeded")
    assert run(grow(200), "--state", s3.url).fails(1, "it is full", "last checkpoint is intact")
    s3.fault = None
    result = run(grow(300), "--state", s3.url)
    assert "after 100 rows" in result.err
    assert_fits(result.final, RECORDS)


def test_a_slow_store_is_named(s3, grow, monkeypatch):
    monkeypatch.setattr(objects, "SLOW_SECONDS", 0.05)
    s3.fault = lambda request: time.sleep(0.06 * (len(request.body) > 5000))
    assert "is slow" in run(grow(100), "--state", s3.url).err
    monkeypatch.setattr(bucket, "BRIEF_TIMEOUT", timedelta(milliseconds=20))
    released = threading.Event()
    s3.fault = lambda request: not released.wait()
    assert run(grow(200), "--state", s3.url).fails(1, "did not answer in time")
    released.set()


def test_a_renewal_that_comes_too_late_is_not_trusted(s3, process):
    leader = process()
    assert leader.take_lease()

    def slowly(request):
        leader.clock.now += lease.TRUST_SECONDS

    s3.fault = slowly
    leader.write(of_rows(1))
    assert leader.doubt()
    s3.fault = None
    wait_until(lambda: leader.doubt() is None, "a renewal")


def test_no_credential_is_shown_although_the_answer_quotes_it(s3, grow, monkeypatch):
    secrets = {"ACCESS_KEY_ID": "key-4711", "SECRET_ACCESS_KEY": "secret-4711"}
    for name, value in (secrets | {"SESSION_TOKEN": "token-4711"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    if USE_SERVER:
        assert run(grow(10), "--state", s3.url).fails(1, "refused the login", "403")
    s3.fault = lambda request: error(403, "SignatureDoesNotMatch", str(request.headers))
    result = run(grow(10), "--state", s3.url)
    assert result.fails(1, "refused the login", "SignatureDoesNotMatch", "AWS_*")
    with pytest.raises(StoreFailure) as raised:
        sr.load(s3.url)
    assert "4711" not in result.err + str(raised.getrepr(style="short", chain=True))


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("AWS_ACCESS_KEY_ID", "secret\n", "line break"),
        ("AWS_ENDPOINT_URL", "127.0.0.1:1", "expected https://HOST"),
        ("AWS_ENDPOINT_URL", "http://me:secret@127.0.0.1:1", "expected https://HOST"),
    ],
)
def test_a_slip_in_a_variable_is_named_and_not_shown(s3, monkeypatch, name, value, words):
    monkeypatch.setenv(name, value)
    result = cli("summary", s3.url)
    assert result.fails(2, name, words)
    assert "secret" not in result.err


def test_a_bucket_or_a_server_that_is_not_there_is_named(s3, grow, monkeypatch):
    assert run(grow(10), "--state", "s3://absent/x").fails(1, "there is no bucket absent")
    assert cli("summary", s3.url).fails(2, "holds no checkpoint")
    s3.shutdown()
    s3.server_close()
    assert cli("summary", s3.url).fails(1, "cannot be reached")
