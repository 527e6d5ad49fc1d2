"""Real streams, from their files and through Kafka, against numpy's least squares."""

import numpy as np
import pandas as pd
import pytest

from tests.engine.running import cli

STREAMS = {
    "bikes": ("hour.csv", "cnt", "hr,workingday,weathersit,temp,hum,windspeed", "hr"),
    "turbine": ("gt_201?.csv", "NOX", "AT,AP,AH,AFDP,GTEP,TIT,TAT,TEY,CDP", None),
    "beijing": ("PRSA_*.csv", "pm2.5", "DEWP,TEMP,PRES,cbwd,Iws,Is,Ir", None),
}


@pytest.fixture(params=STREAMS)
def stream(request, data_dir):
    pattern, target, features, codes = STREAMS[request.param]
    files = sorted((data_dir / "streams").glob(pattern))
    options = ["--json", "--target", target, "--features", features]
    options += ["--categorical", codes] if codes else []

    def check(final):
        frame = pd.concat(map(pd.read_csv, files))
        labelled = frame.dropna(subset=target)
        x = labelled[features.split(",")].astype({codes: str} if codes else {})
        x = pd.get_dummies(x, prefix_sep="=", dtype=float)
        design = np.column_stack([np.ones(len(x)), x])
        expected = design @ np.linalg.lstsq(design, labelled[target])[0]
        assert set(final["weights"]) == set(x.columns)
        fitted = design @ [final["intercept"], *(final["weights"][name] for name in x.columns)]
        np.testing.assert_allclose(fitted, expected, rtol=1e-8)
        counts = final["rows"], final["unlabelled"], final["rejected"]
        assert counts == (len(labelled), len(frame) - len(labelled), 0)

    return files, options, check


def test_a_stream_from_its_files_gives_the_batch_fit(stream):
    files, options, check = stream
    check(cli("run", *files, *options).final)


def test_a_stream_replayed_through_kafka_gives_the_batch_fit(stream, cluster, client):
    files, options, check = stream
    url = cluster.url(cluster.topic(4))
    assert cli("replay", *files, url, "--client", client).code == 0
    check(cli("run", url, "--until-end", "--client", client, *options).final)
