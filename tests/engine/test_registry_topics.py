from tests.engine.running import assert_fits, rows, run
from tests.sources.formats.registry_topics import produce_in_two_contexts


def test_topics_in_two_contexts_with_guids_in_headers_give_the_batch_fit(cluster, registry, client):
    records = rows(60)
    url = produce_in_two_contexts(cluster, registry, records)
    final = run(url, "--registry", registry.url, "--client", client, "--until-end").final
    assert final["rows"] == 60
    assert_fits(final, records)
