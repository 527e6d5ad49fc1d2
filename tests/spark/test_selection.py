"""Choosing records on Spark, and reading its dead letters again without it."""

from tests.engine.running import assert_fits, rows, run, write_csv, write_jsonl
from tests.spark.cluster import MASTER


def test_the_executors_keep_out_what_one_process_would(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    records = [record | {"id": i, "zone": "ns"[i % 2]} for i, record in enumerate(rows(400))]
    write_csv(tmp_path / "a.csv", records[:200])
    write_jsonl(tmp_path / "b.jsonl", records[200:])
    options = "a.csv", "b.jsonl", "--state", "state", "--dead-letters", "dead.jsonl"
    options += "--where", "zone=n", "--skip", "b.jsonl@1-10"
    final = run(*options, "--range", "y=:4,id=20:", "--spark", MASTER).final
    chosen = [record for record in records[::2] if not 200 <= record["id"] < 210]
    assert_fits(final, [record for record in chosen if record["y"] <= 4 and record["id"] >= 20])
    assert final["ignored"] == {"skipped": 10, "not selected": 195}
    assert_fits(run(*options, "--redrive", "dead.jsonl").final, chosen)
