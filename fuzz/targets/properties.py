"""Client properties: any file is read or refused, and any password is read back but never shown."""

from pathlib import Path

from fuzz.choices import Choices
from streamreg.errors import UsageError
from streamreg.sources.kafka.properties import read_properties

PATH = Path("client.properties")
LOGIN = "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n"
SEEDS = [
    f'\0{LOGIN}sasl.jaas.config=a.B required \\\n username="u" password="\\u00e9";\n'.encode(),
    f"\0{LOGIN}# note\nsasl.username : u\nsasl.password p\\q\ngroup.id=g\n".encode(),
    b"\0security.protocol=ssl\nssl.truststore.type=PEM\nssl.endpoint.identification.algorithm=\n"
    b"ssl.truststore.certificates=-----BEGIN CERTIFICATE----- AA\\\nBB -----END CERTIFICATE-----",
    b"\1p'a\"s\\s ;=\xc3\xa9",
]


def as_java_writes(password: str) -> str:
    quoted = password.replace("\\", "\\\\").replace('"', '\\"')
    units = f'a.B required username="u" password="{quoted}";'.encode("utf-16-be").hex(" ", 2)
    return "sasl.jaas.config=" + "".join(f"\\u{unit}" for unit in units.split())


def check(data: bytes) -> None:
    choose = Choices(data)
    if choose.below(2):
        password = "secret" + choose.rest().decode(errors="ignore").replace("\0", "")
        PATH.write_text(LOGIN + as_java_writes(password))
        properties = read_properties(PATH)
        assert properties["sasl.password"] == password
        assert "secret" not in properties.redact(f"refused: {password}") + repr(properties)
        return
    PATH.write_bytes(choose.rest())
    try:
        properties = read_properties(PATH)
    except UsageError:
        return
    for name, value in properties.items():
        # librdkafka takes C strings in UTF-8.
        assert b"\0" not in value.encode(), name
    assert "group.id" not in properties
