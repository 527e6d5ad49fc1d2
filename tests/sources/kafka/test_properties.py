import pytest

from streamreg.errors import UsageError
from streamreg.sources.kafka.clients.kafka_python_config import client_options
from streamreg.sources.kafka.clients.protocol import Connection
from streamreg.sources.kafka.properties import read_properties

SASL = ("security.protocol=SASL_SSL", "sasl.mechanism=PLAIN")
OAUTH = ("security.protocol=SASL_SSL", "sasl.mechanism=OAUTHBEARER")
OAUTH_MODULE = "sasl.jaas.config=a.OAuthBearerLoginModule required"
TOKEN_URL = "sasl.oauthbearer.token.endpoint.url"


def test_both_spellings_give_the_same_settings(config_file, tmp_path):
    authority = tmp_path / "ca.pem"
    authority.touch()
    java = read_properties(
        config_file(
            "\ufeff# a comment\r",
            "! another",
            "security.protocol : SASL_SSL\r",
            "sasl.mechanism SCRAM-SHA-512",
            "sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\",
            "    username='r\\u00e9my' \\",
            r'    password="a\\"b\\\\c; d=e";',
            "ssl.truststore.type=PEM",
            f"ssl.truststore.location={authority}",
            "ssl.endpoint.identification.algorithm=",
        )
    )
    librdkafka = read_properties(
        config_file(
            "security.protocol=sasl_ssl",
            "sasl.mechanisms=SCRAM-SHA-512",
            "sasl.username=rémy",
            r'sasl.password=a"b\c; d=e',
            f"ssl.ca.location={authority}",
            "ssl.endpoint.identification.algorithm=none",
        )
    )
    assert java == librdkafka
    assert java["sasl.password"] == r'a"b\c; d=e'


def test_javas_oauth_login_gets_librdkafkas_names(config_file):
    options = "clientId='me' clientSecret='hunter2' scope='kafka' extension_pool=p extension_b=2;"
    properties = read_properties(
        config_file(*OAUTH, f"{OAUTH_MODULE} {options}", f"{TOKEN_URL}=https://id.example/token")
    )
    oauth = {name.removeprefix("sasl.oauthbearer."): value for name, value in properties.items()}
    assert oauth.items() >= {("method", "oidc"), ("client.id", "me"), ("scope", "kafka")}
    assert (oauth["client.secret"], oauth["extensions"]) == ("hunter2", "pool=p,b=2")
    with pytest.raises(UsageError, match="OAUTHBEARER does not work with kafka-python"):
        client_options(Connection("127.0.0.1:1", properties, 1))


def test_settings_that_would_break_exactly_once_are_ignored_with_a_log_line(config_file, caplog):
    ours = ["group.id", "enable.auto.commit", "auto.offset.reset", "isolation.level", "acks"]
    properties = read_properties(config_file("client.id=me", *(f"{name}=1" for name in ours)))
    assert properties == {"client.id": "me"}
    assert all(name in caplog.text for name in ours)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["ssl.truststore.location=t.jks", "ssl.truststore.password=hunter2"], "keytool.*-nokeys"),
        (["ssl.keystore.location=k.p12", "ssl.keystore.type=PKCS12"], "openssl pkcs12.*-nodes"),
        (["sasl.username=me", "sasl.password=hunter2"], "nothing would be secured"),
        (["security.protocol=hunter2"], "not one of PLAINTEXT"),
        (["security.protocol=SASL_SSL", "sasl.password=hunter2"], "sasl.mechanism is not set"),
        ([*SASL, "sasl.password=hunter2"], "needs a login"),
        ([*SASL, "sasl.jaas.config=Module required token=hunter2;"], "no username and password"),
        ([*SASL, "sasl.password=", "hunter2"], "needs a login"),
        (["security.protocol=SSL", "ssl.ca.location=absent.pem"], "cannot read .*absent.pem"),
        ([*SASL, "sasl.mechanism=hunter2"], "sasl.mechanism is not one"),
        ([*SASL, "sasl.mechanism=AWS_MSK_IAM", "sasl.jaas.config=IAM required;"], "MSK's IAM"),
        ([*SASL, "sasl.jaas.config=a.Krb5LoginModule required keyTab=hunter2;"], "Kerberos"),
        ([*OAUTH, "sasl.oauthbearer.config=hunter2"], "only with a token server"),
        ([*OAUTH, f"{TOKEN_URL}=file:///hunter2"], "token in a file"),
        ([*OAUTH, OAUTH_MODULE, "sasl.login.callback.handler.class=io.Hunter2"], "Java code"),
        (["#" * 2**20, "a=b"], "over 1 MiB"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause_and_no_secret(config_file, lines, cause):
    with pytest.raises(UsageError, match=cause) as raised:
        read_properties(config_file(*lines))
    assert "hunter2" not in str(raised.value).replace("test_a_bad_file", "")


def test_a_nul_in_a_path_is_refused(config_file):
    with pytest.raises(UsageError, match="line 2 holds a NUL"):
        read_properties(config_file("security.protocol=SSL", "ssl.ca.location=/a\0b"))


def test_a_missing_or_binary_file_is_refused(tmp_path):
    with pytest.raises(UsageError, match="No such file"):
        read_properties(tmp_path / "absent")
    (tmp_path / "store.jks").write_bytes(b"\xfe\xed\xfe\xed")
    with pytest.raises(UsageError, match="not UTF-8"):
        read_properties(tmp_path / "store.jks")


def test_settings_print_without_their_secrets(config_file):
    properties = read_properties(config_file(*SASL, "sasl.username=me", "sasl.password=hunter2"))
    assert "hunter2" not in f"{properties} {properties!r}"
    assert properties.redact("bad value hunter2") == "bad value ***"


def provider(name, kind):
    return f"config.providers.{name}.class=org.apache.kafka.common.config.provider.{kind}"


def login(password):
    return f'sasl.jaas.config=a.PlainLoginModule required username="me" password="{password}";'


def test_any_name_that_java_accepts_is_accepted_and_none_is_shown(config_file, caplog):
    odd = ["Hunter2", "hunter2.x", "hunter2 x", "hunter-2=x", "aGunter2==", r"a\:hunter2:x", "=x"]
    bare = "ssl.endpoint.identification.algorithm"
    properties = read_properties(config_file(*odd, "security.protocol=S\\", "  SL ", bare))
    assert properties == {"security.protocol": "SSL", bare: "none"}
    assert "line 1, line 2" in caplog.text and "unter" not in caplog.text


@pytest.mark.parametrize(
    ("kind", "variable"),
    [
        ("EnvVarConfigProvider", "${My-Vault:KAFKA_PASSWORD}"),
        ("FileConfigProvider", "${My-Vault:FOLDER/secrets:Kafka-Password}"),
        ("DirectoryConfigProvider", "${My-Vault:FOLDER:password}"),
    ],
)
def test_declared_providers_fill_in_variables(config_file, tmp_path, monkeypatch, kind, variable):
    monkeypatch.setenv("KAFKA_PASSWORD", "hunter2")
    (tmp_path / "secrets").write_text("other=1\nKafka-Password : hunt\\\n  er2\n")
    (tmp_path / "password").write_text("hunter2")
    declared = ["config.providers=unused, My-Vault", provider("My-Vault", kind)]
    variable = variable.replace("FOLDER", tmp_path.as_posix())
    properties = read_properties(config_file(*SASL, *declared, login(f"<{variable}>")))
    assert properties["sasl.password"] == "<hunter2>"
    assert properties.redact("bad <hunter2>") == "bad ***"


def test_a_variable_with_no_declared_provider_is_text(config_file, monkeypatch, caplog):
    monkeypatch.setenv("WORD", "hunter2")
    properties = read_properties(config_file(*SASL, login("${env:WORD}")))
    assert properties["sasl.password"] == "${env:WORD}"
    assert "config.providers=env" in caplog.text


@pytest.mark.parametrize(
    ("kind", "limit", "variable", "cause"),
    [
        ("EnvVarConfigProvider", "", "${p:UNSET_WORD}", "UNSET_WORD} has no value"),
        ("EnvVarConfigProvider", "allowlist.pattern=KAFKA_.*", "${p:WORD}", "not allowed"),
        ("EnvVarConfigProvider", "", "${p:WORD:hunter2}", "WORD:…} has no value"),
        ("FileConfigProvider", "", "${p:absent:key}", "absent: cannot read"),
        ("DirectoryConfigProvider", "allowed.paths=a,b", "${p:a/../c:key}", "allowed.paths"),
        ("VaultConfigProvider", "", "${p:key}", "class is not EnvVarConfigProvider"),
    ],
)
def test_a_variable_that_cannot_be_filled_stops_only_a_login(
    config_file, monkeypatch, kind, limit, variable, cause
):
    monkeypatch.setenv("WORD", "hunter2")
    declared = ["config.providers=p", provider("p", kind), f"config.providers.p.param.{limit}"]
    with pytest.raises(UsageError, match=cause):
        read_properties(config_file(*SASL, *declared, login(variable)))
    assert read_properties(config_file(*declared, f"client.id={variable}")) == {}
