from tests.engine.running import assert_fits, rows, run
from tests.sources.formats.registry_topics import produce_in_two_contexts
from tests.spark.cluster import MASTER


def test_topics_in_two_contexts_with_guids_in_headers_give_the_batch_fit(spark, broker, registry):
    records = rows(600)
    url = produce_in_two_contexts(broker, registry, records)
    final = run(url, "--registry", registry.url, "--spark", MASTER, "--until-end").final
    assert final["rows"] == 600
    assert_fits(final, records)
