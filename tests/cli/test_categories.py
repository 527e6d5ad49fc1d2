"""Baselines and unseen categories, as the commands and the server show them."""

import json

import numpy as np
import pytest

from tests.engine.running import cli
from tests.web.serving import served

# The mean fare is 16 in the south and 26 in the north, which has a quarter of the rides.
RIDES = [
    {"zone": zone, "fare": 15 + 10 * (zone == "north") + tip}
    for zone in ["south", "north", "south", "south"] * 5
    for tip in (0, 2)
]


@pytest.fixture
def run(tmp_path):
    path = tmp_path / "rides.jsonl"
    path.write_text("".join(json.dumps(ride) + "\n" for ride in RIDES))
    return "run", path, "--target", "fare", "--features", "zone", "--save", tmp_path / "model"


def marked(text):
    return [word for line in text.splitlines() if "baseline" in line for word in line.split()[:1]]


def test_the_first_category_is_marked_in_every_table_and_in_json(run):
    assert marked(cli(*run).out) == marked(cli("summary", run[-1]).out) == ["zone=south"]
    assert json.loads(cli("summary", run[-1], "--json").out)["baselines"] == ["zone=south"]
    final = cli(*run, "--json").final
    assert final["baseline_categories"] == ["zone=south"]
    assert final["weights"] == pytest.approx({"zone=south": 0, "zone=north": 10})


def test_predict_and_the_server_give_an_unseen_category_the_mean_and_a_wide_interval(run, tmp_path):
    cli(*run)
    (tmp_path / "new.csv").write_text("zone,id\neast,1\n")
    result = cli("predict", run[-1], tmp_path / "new.csv", "--json", "--interval", 0.95)
    with served(RIDES, target=("fare",), features=("zone",)) as site:
        answers = json.loads(result.out), site.predict({"zone": "east"}).json
    for answer in answers:
        assert answer["prediction"] == pytest.approx(18.5)
        assert -np.inf < answer["low"] < 15
        assert 27 < answer["high"] < np.inf
