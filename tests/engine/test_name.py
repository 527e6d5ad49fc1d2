from streamreg.engine.checkpoint.folder import read_checkpoint
from tests.engine.running import rows, run, write_csv


def test_the_name_is_in_the_group_and_the_snapshots_and_a_checkpoint_remembers_it(
    cluster, client, tmp_path
):
    topic = cluster.topic()
    usual = cluster.url(topic), "--until-end", "--client", client, "--state", tmp_path / "state"
    for sent, naming in (5, ("--name", topic)), (10, ()):
        cluster.produce(topic, rows(5), partition=0)
        assert run(*usual, *naming).final["name"] == topic
        assert cluster.committed(f"streamreg-{topic}", topic) == sent


def test_a_state_without_a_name_keeps_its_group_until_it_is_given_one(tmp_path):
    source, state = write_csv(tmp_path / "in.csv", rows(5)), tmp_path / "state"
    seen = []
    for naming in (), (), ("--name", "rides"):
        name = run(source, "--state", state, *naming).final["name"]
        seen.append((name, read_checkpoint(state)[1]["run"]["group"]))
    assert seen[0] == seen[1] != seen[2] == ("rides", "streamreg-rides")
    assert seen[0][0] == "y"


def test_a_name_that_a_group_should_not_have_is_refused():
    assert run("in.csv", "--name", "my rides").fails(2, "--name", "letters")
