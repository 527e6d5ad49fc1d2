"""What the dashboard shows of a run whose rows stay on the executors."""

import pytest

import streamreg as sr
from tests.engine.running import batch_fit, write_csv
from tests.kafka_cluster import free_ports
from tests.spark.cluster import MASTER
from tests.web.serving import Site, shops


def test_keys_and_rejects_reach_the_dashboard(spark, tmp_path):
    records, (port,), shown = shops(5, broken="shop 3"), free_ports(1), []
    file = write_csv(tmp_path / "rows.csv", [*records, "1,oops,3,shop 0"])

    def look(snapshot):
        if snapshot.final:
            shown.append(Site(port).get("/dashboard.json?key=shop+3").json)

    options = {"target": "y", "features": "a,b", "key": "shop", "spark": MASTER, "http": port}
    sr.run(None, file, on_snapshot=look, **options)
    (data,) = shown
    assert (data["rows"], data["keys"]["listing"]["shown"][0]["key"]) == (300, "shop 3")
    assert data["learned"]["time"] is not None
    fit = [one["now"][0] for one in data["key"]["fit"]["shown"]]
    assert fit == pytest.approx(batch_fit(records[3::5]))
    (reason,) = data["rejects"]
    assert [example["place"] for example in reason["examples"]] == [f"{file} line 302"]
