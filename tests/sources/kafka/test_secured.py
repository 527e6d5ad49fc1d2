"""TLS and SASL on a broker of their own, with certificates that are made here."""

import logging
import re
import shlex
import subprocess
import threading
import time
import traceback
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from streamreg.errors import StreamregError, UsageError
from streamreg.sources.kafka import KafkaSource, KafkaWriter
from tests.engine.running import assert_fits, daemon, rows, run, snapshot_with
from tests.kafka_cluster import Broker, free_ports
from tests.sources.kafka.reading import FIELDS, read_to_end
from tests.sources.kafka.token_server import TokenServer
from tests.web.serving import Site

pytestmark = pytest.mark.broker

PASSWORD = "open-sesame"
LOGIN_MODULE = "org.apache.kafka.common.security.{} required"
PLAIN = LOGIN_MODULE.format("plain.PlainLoginModule")
SCRAM = LOGIN_MODULE.format("scram.ScramLoginModule")
OAUTH = LOGIN_MODULE.format("oauthbearer.OAuthBearerLoginModule")
NEEDS_SCOPE = 'unsecuredValidatorRequiredScope="kafka"'
JAVA_TRUST = "ssl.truststore.type=PEM\nssl.truststore.location={folder}/ca.pem"
TRUST = "ssl.ca.location={folder}/ca.pem"


def make_certificates(folder):
    def openssl(arguments):
        subprocess.run(["openssl", *arguments.split()], cwd=folder, check=True, capture_output=True)

    new = "req -x509 -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    signed = f"{new} -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    openssl(f"{new} -nodes -subj /CN=authority -keyout ca.key -out ca.pem")
    openssl(f"{new} -nodes -subj /CN=stranger -keyout stranger.key -out stranger.pem")
    for name, address in (("broker", "127.0.0.1"), ("misnamed", "127.0.0.2")):
        files = f"-keyout {name}.key -out {name}.crt"
        openssl(f"{signed} -nodes -subj /CN={name} -addext subjectAltName=IP:{address} {files}")
    openssl(f"{signed} -passout pass:{PASSWORD} -subj /CN=user -keyout user.key -out user.crt")
    for name in ("broker", "misnamed", "user"):
        both = (folder / f"{name}.key").read_text() + (folder / f"{name}.crt").read_text()
        (folder / f"{name}.pem").write_text(both)


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    make_certificates(folder)
    protocols = {name: name for name in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")} | {"MISNAMED": "SSL"}
    ports = dict(zip(protocols, free_ports(4), strict=True))
    protocols |= {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"}
    settings = [
        "listener.security.protocol.map=" + ",".join(map(":".join, protocols.items())),
        "ssl.keystore.type=PEM",
        f"ssl.keystore.location={folder}/broker.pem",
        "ssl.truststore.type=PEM",
        f"ssl.truststore.location={folder}/ca.pem",
        "listener.name.ssl.ssl.client.auth=required",
        f"listener.name.misnamed.ssl.keystore.location={folder}/misnamed.pem",
        "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        # Only with this does a broker end a session when its token expires.
        "connections.max.reauth.ms=600000",
    ]
    for listener in ("listener.name.sasl_ssl", "listener.name.sasl_plaintext"):
        settings.append(f'{listener}.plain.sasl.jaas.config={PLAIN} user_user="{PASSWORD}";')
        settings += [f"{listener}.scram-sha-{n}.sasl.jaas.config={SCRAM};" for n in (256, 512)]
        oauth = f"{listener}.oauthbearer.sasl.jaas.config={OAUTH}"
        settings.append(f'{oauth} unsecuredLoginStringClaim_sub="broker" {NEEDS_SCOPE};')
    arguments = [("--listener", f"{name}:{port}") for name, port in ports.items()]
    arguments += [("--set", setting) for setting in settings]
    broker = Broker(folder, [word for pair in arguments for word in pair])
    try:
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            info = ScramCredentialInfo(mechanism, 4096)
            user = UserScramCredentialUpsertion("user", info, PASSWORD.encode())
            broker.admin.alter_user_scram_credentials([user])["user"].result()
        yield SimpleNamespace(
            folder=folder,
            broker=broker,
            new_url=lambda listener: f"kafka://127.0.0.1:{ports[listener]}/{broker.topic()}",
        )
    finally:
        broker.stop()


def java_login(mechanism, password=PASSWORD):
    module = PLAIN if mechanism == "PLAIN" else SCRAM
    login = f'sasl.jaas.config={module} \\\n  username="user" password="{password}";'
    return f"sasl.mechanism={mechanism}\n{login}"


def login(mechanism, password=PASSWORD):
    return f"sasl.mechanisms={mechanism}\nsasl.username=user\nsasl.password={password}"


def settings_for(secured, config_file, listener, lines):
    def continued(name):
        return (secured.folder / name).read_text().strip().replace("\n", " \\\n    ")

    pems = {"ca": continued("ca.pem"), "crt": continued("user.crt"), "key": continued("user.key")}
    protocol = "SSL" if listener == "MISNAMED" else listener
    lines = [line.format(folder=secured.folder, **pems) for line in lines]
    return config_file(f"security.protocol={protocol}", *lines)


KEY_PASSWORD = f"ssl.key.password={PASSWORD}"
OWN_KEY = "ssl.certificate.location={folder}/user.crt\nssl.key.location={folder}/user.key"
WORKING = {
    "TLS, librdkafka": ("SSL", TRUST, OWN_KEY, KEY_PASSWORD),
    "TLS, Java": (
        *("SSL", JAVA_TRUST, KEY_PASSWORD),
        "ssl.keystore.type=PEM\nssl.keystore.location={folder}/user.pem",
    ),
    "TLS, Java inline": (
        *("SSL", "ssl.truststore.type=PEM", "ssl.keystore.type=PEM", KEY_PASSWORD),
        "ssl.truststore.certificates={ca}",
        "ssl.keystore.certificate.chain={crt}\nssl.keystore.key={key}",
    ),
    "TLS, name unchecked": ("MISNAMED", JAVA_TRUST, "ssl.endpoint.identification.algorithm="),
    "PLAIN, librdkafka": ("SASL_SSL", TRUST, login("PLAIN")),
    "PLAIN, Java": ("SASL_PLAINTEXT", java_login("PLAIN"), "client.dns.lookup=use_all_dns_ips"),
    "SCRAM-256, librdkafka": ("SASL_PLAINTEXT", login("SCRAM-SHA-256")),
    "SCRAM-512, Java": ("SASL_SSL", JAVA_TRUST, java_login("SCRAM-SHA-512")),
}
FAILING = {
    "wrong password": (
        "(?i)authentication failed",
        "SASL_SSL",
        TRUST,
        login("PLAIN", PASSWORD + "!"),
    ),
    "wrong SCRAM password": (
        *("(?i)authentication failed", "SASL_PLAINTEXT"),
        java_login("SCRAM-SHA-256", PASSWORD + "!"),
    ),
    "unknown authority": (
        *("certificate verify failed", "SASL_SSL"),
        *("ssl.ca.location={folder}/stranger.pem", login("PLAIN")),
    ),
    "wrong host name": ("certificate verify failed", "MISNAMED", TRUST),
    "wrong key password": ("--kafka-config: .*key", "SSL", TRUST, OWN_KEY, KEY_PASSWORD + "!"),
    "no TLS on its port": (
        *("cannot reach Kafka(?!.*KIP).*for TLS or SASL", "SSL"),
        *("security.protocol=PLAINTEXT", "socket.connection.setup.timeout.ms=500"),
    ),
    "no certificate of our own": (
        *("cannot reach Kafka.*--kafka-config", "SSL"),
        *(TRUST, "socket.connection.setup.timeout.ms=500"),
    ),
}


def assert_round_trip(url, config, client, open_source):
    with KafkaWriter(url, client=client, config_file=config) as out:
        out.send([b'{"x": 7, "y": 1}'])
    source = open_source(url, config_file=config, until_end=True)
    assert read_to_end(source) == [7]
    return source


@pytest.mark.parametrize("case", WORKING)
def test_records_pass_and_no_secret_shows(secured, client, open_source, config_file, caplog, case):
    caplog.set_level(logging.DEBUG)
    listener, *lines = WORKING[case]
    config = settings_for(secured, config_file, listener, lines)
    source = assert_round_trip(secured.new_url(listener), config, client, open_source)
    assert PASSWORD not in f"{caplog.text} {source.position()} {source!r} {vars(source)}"


@pytest.mark.parametrize("case", FAILING)
def test_a_failure_names_its_cause_and_no_secret(secured, open_source, config_file, caplog, case):
    caplog.set_level(logging.DEBUG)
    cause, listener, *lines = FAILING[case]
    config = settings_for(secured, config_file, listener, lines)
    with pytest.raises(StreamregError, match=cause) as raised:
        open_source(secured.new_url(listener), config_file=config)
    assert PASSWORD not in caplog.text + "".join(traceback.format_exception(raised.value))


def test_the_commands_in_the_message_convert_a_jks_store(
    secured, client, open_source, config_file, tmp_path
):
    def run(command):
        subprocess.run(shlex.split(command), cwd=tmp_path, check=True, capture_output=True)

    store = "-keystore STORE -storetype JKS -storepass changeit"
    run(f"keytool -importcert -noprompt -file {secured.folder}/ca.pem {store}")
    url = secured.new_url("SASL_SSL")
    lines = ["security.protocol=SASL_SSL", java_login("PLAIN")]
    with pytest.raises(UsageError, match="JKS") as raised:
        open_source(url, config_file=config_file(*lines, "ssl.truststore.location=STORE"))
    keytool, openssl = re.findall("`(.*?)`", str(raised.value))
    run(f"{keytool} -srcstorepass changeit -deststorepass changeit")
    run(f"{openssl} -passin pass:changeit")
    lines += ["ssl.truststore.type=PEM", f"ssl.truststore.location={tmp_path}/truststore.pem"]
    assert_round_trip(url, config_file(*lines), client, open_source)


@pytest.fixture
def tokens(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with TokenServer("user", PASSWORD) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def oauth_login(tokens, secret=PASSWORD, scope="kafka", java=False):
    common = f"sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url={tokens.url}"
    if java:
        options = f'clientId="user" clientSecret="{secret}" scope="{scope}"'
        return common, f"sasl.jaas.config={OAUTH} {options};"
    own = {"method": "oidc", "client.id": "user", "client.secret": secret, "scope": scope}
    return common, *(f"sasl.oauthbearer.{name}={value}" for name, value in own.items())


def test_javas_oauth_login_reads_and_writes(secured, tokens, config_file):
    lines = [JAVA_TRUST, *oauth_login(tokens, java=True)]
    config = settings_for(secured, config_file, "SASL_SSL", lines)

    def open_source(url, **options):
        return stack.enter_context(closing(KafkaSource(url, FIELDS, client="confluent", **options)))

    with ExitStack() as stack:
        assert_round_trip(secured.new_url("SASL_SSL"), config, "confluent", open_source)


def test_a_run_outlives_its_oauth_tokens_and_shows_none(secured, tokens, config_file, tmp_path):
    tokens.lifetime, records = 4, rows(40)
    config = settings_for(secured, config_file, "SASL_SSL", [TRUST, *oauth_login(tokens)])
    source, sink, (port,) = secured.new_url("SASL_SSL"), secured.new_url("SASL_SSL"), free_ports(1)
    options = "--kafka-config", config, "--state", tmp_path / "state", "--predictions", sink
    options += "--target", "y", "--features", "a,b", "--json", "--every", "0.1s", "--http", port
    with daemon("run", source, *options) as process:
        secured.broker.produce(source.rpartition("/")[2], records[:20])
        snapshot_with(process, 20)
        time.sleep(tokens.lifetime + 1)
        secured.broker.produce(source.rpartition("/")[2], records[20:])
        assert_fits(snapshot_with(process, 40), records)
        pages = "/", "/snapshot", "/metrics", "/healthz"
        shown = "".join(Site(port).get(page).text for page in pages)
        process.terminate()
        shown += "".join(process.communicate())
    assert (process.returncode, len(secured.broker.consume(sink.rpartition("/")[2]))) == (0, 40)
    shown += (tmp_path / "state" / "checkpoint").read_text("latin-1")
    assert [secret for secret in (PASSWORD, tokens.login, *tokens.tokens) if secret in shown] == []


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [({"secret": PASSWORD + "!"}, "invalid_client"), ({"scope": "mail"}, "insufficient_scope")],
)
def test_a_refused_oauth_login_stops_the_run(secured, tokens, config_file, wrong, cause):
    config = settings_for(secured, config_file, "SASL_PLAINTEXT", oauth_login(tokens, **wrong))
    result = run(secured.new_url("SASL_PLAINTEXT"), "--kafka-config", config, "--until-end")
    assert result.fails(1, "refused the client", cause), result.err
    assert [secret for secret in (PASSWORD, *tokens.tokens) if secret in result.err] == []
