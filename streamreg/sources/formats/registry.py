"""A client for the three calls of Confluent's schema registry API that reading needs."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlencode, urlsplit
from uuid import UUID

import msgspec

from streamreg.errors import StreamregError, UsageError
from streamreg.kernels.text.records import RejectedRecord
from streamreg.sources.formats.json_schema import JsonSchema
from streamreg.sources.formats.options import FormatOptions
from streamreg.sources.formats.rejects import undecodable

if TYPE_CHECKING:
    from streamreg.sources.formats.avro import AvroSchema
    from streamreg.sources.formats.protobuf import ProtobufSchema

    Schema = AvroSchema | JsonSchema | ProtobufSchema

MAX_SCHEMAS = 1000
MAX_ANSWER_BYTES = 8_388_608
MAX_REFERENCES = 100
# The registry's codes for a subject, a version and a schema that it lacks.
_NOT_FOUND = (40401, 40402, 40403)
# Asks for a .proto file as the compiler would describe it, which spares us the compiler.
_DESCRIPTOR = {"format": "serialized"}
_CONTEXT = re.compile(r":\.[^:]+:")


class RegistryUnavailable(StreamregError):
    """The registry may answer later. No record was consumed: decode the same ones again."""


class _Reference(msgspec.Struct):
    subject: str
    version: int
    name: str = ""


class _Answer(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    subject: str | None = None
    references: list[_Reference] | None = None


class _Failure(msgspec.Struct):
    error_code: int


class Registry:
    """Schemas by topic and id. They never change, so each is fetched once."""

    def __init__(self, options: FormatOptions) -> None:
        try:
            url = urlsplit(options.registry or "")
            host_name = (url.hostname or "").encode("idna")
            valid = url.scheme in ("http", "https") and bool(host_name) and url.port != 0
        except ValueError:
            valid = False
        # A password with a bare "/" ends the host early, and would be shown as part of the path.
        if not valid or url.query or url.fragment or "@" in url.path:
            raise UsageError(
                "The schema registry's URL must look like https://host:8081, with any special"
                " characters in a password percent-encoded"
            )
        user, _, host = url.netloc.rpartition("@")
        self._url = f"{url.scheme}://{host}{quote(url.path, safe='/%:').rstrip('/')}"
        self._credentials = options.registry_auth or unquote(user)
        self._timeout = options.registry_timeout
        self._tls = None
        if url.scheme == "https":
            import ssl

            try:
                self._tls = ssl.create_default_context(cafile=options.registry_ca)
            except OSError as error:
                raise UsageError(
                    f"Cannot read PEM certificates from {options.registry_ca}: {error}"
                ) from None
        self._schemas: dict[tuple[bytes, str], Schema] = {}
        self._refusals: dict[tuple[bytes, str], tuple[str, str]] = {}

    def schema(self, frame: bytes, topic: str) -> Schema:
        """The schema that a frame names. Raises RejectedRecord if records cannot use it."""
        key = frame, topic
        schema = self._schemas.get(key)
        if schema is None:
            if key in self._refusals:
                raise RejectedRecord(*self._refusals[key])
            try:
                schema = self._load(frame, topic)
            except RejectedRecord as refusal:
                self._refusals[key] = refusal.args
                raise
            if len(self._schemas) >= MAX_SCHEMAS:
                del self._schemas[next(iter(self._schemas))]
            self._schemas[key] = schema
        return schema

    def forget_refusals(self) -> None:
        """An id that was unknown may have been registered since."""
        self._refusals.clear()

    def _load(self, frame: bytes, topic: str) -> Schema:
        answer = self._named_by(frame, topic)
        if answer.schema_type == "JSON":
            return JsonSchema(answer.schema)
        if answer.schema_type == "PROTOBUF":
            # Only once the type is known: an older registry refuses this format for the others.
            answer = self._named_by(frame, topic, **_DESCRIPTOR)
            imports = dict(self._references(answer, answer.subject or "", set(), **_DESCRIPTOR))
            return _protobuf_schema(answer.schema, imports)
        if answer.schema_type != "AVRO":
            kind = answer.schema_type[:20]
            raise undecodable(f"schema {id_in(frame)} is {kind!r}; expected Avro, Protobuf or JSON")

        from streamreg.sources.formats.avro import AvroSchema

        texts = [text for _, text in self._references(answer, answer.subject or "", set())]
        return AvroSchema([*texts, answer.schema])

    def _named_by(self, frame: bytes, topic: str, **query: str) -> _Answer:
        schema_id, answer = id_in(frame), None
        if isinstance(schema_id, UUID):
            answer = self._get(_path(f"/schemas/guids/{schema_id}", **query), may_lack_call=True)
        # Ids are 32-bit signed, and the registry's reply to a larger one is not its usual 404.
        elif schema_id < 2**31:
            # Each context counts its own ids, and the subject tells the registry which to search.
            answer = self._get(
                _path(f"/schemas/ids/{schema_id}", subject=f"{topic}-value", **query)
            )
        if answer is None:
            raise RejectedRecord("unknown schema", f"the registry has no schema {schema_id}")
        return answer

    def _references(
        self, answer: _Answer, subject: str, seen: set[str], **query: str
    ) -> Iterator[tuple[str, str]]:
        """The name and the text of each schema that a subject's needs, after those that it does."""
        context = _CONTEXT.match(subject)
        for reference in answer.references or ():
            name, version = reference.subject, reference.version
            if context and not name.startswith(":."):
                name = context[0] + name
            path = f"/subjects/{quote(name, safe='')}/versions/{version}"
            if path in seen:
                continue
            seen.add(path)
            if len(seen) > MAX_REFERENCES:
                raise undecodable(f"its schema refers to over {MAX_REFERENCES} others")
            needed = self._get(_path(path, deleted="true", **query))
            if needed is None:
                raise RejectedRecord(
                    "unknown schema",
                    f"its schema refers to version {version} of {name!r}, which the registry lacks",
                )
            yield from self._references(needed, name, seen, **query)
            yield reference.name, needed.schema

    def _get(self, path: str, may_lack_call: bool = False) -> _Answer | None:
        status, body = self._request(path)
        registry = f"The schema registry at {self._url}"
        if status >= 500 or status in (408, 429):
            raise RegistryUnavailable(f"{registry} is unavailable (HTTP {status})")
        if status in (401, 403):
            raise StreamregError(
                f"{registry} refused access (HTTP {status}). Check its user name and password"
            )
        with suppress(ValueError, RecursionError):
            if status == 200:
                return msgspec.json.decode(body, type=_Answer)
            if msgspec.json.decode(body, type=_Failure).error_code in _NOT_FOUND:
                return None
        if status == 404 and may_lack_call:
            # An older registry must not stop the run, but a wrong URL must, and this one raises.
            self._get("/schemas/ids/0")
            return None
        raise StreamregError(f"{registry} gave no schema for {path} (HTTP {status}). Check the URL")

    def _request(self, path: str) -> tuple[int, bytes]:
        import ssl
        from http.client import HTTPException
        from urllib.error import HTTPError, URLError
        from urllib.request import Request, urlopen

        accept = "application/vnd.schemaregistry.v1+json, application/json"
        request = Request(self._url + path, headers={"Accept": accept})
        if self._credentials:
            token = base64.b64encode(self._credentials.encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {token}")
        try:
            try:
                response = urlopen(request, timeout=self._timeout, context=self._tls)
            except HTTPError as failure:
                response = failure
            with response:
                body = response.read(MAX_ANSWER_BYTES + 1)
                if len(body) > MAX_ANSWER_BYTES:
                    raise StreamregError(
                        f"The schema registry at {self._url} answered {path} with over "
                        f"{MAX_ANSWER_BYTES >> 20} MiB. Check the URL, or use a smaller schema"
                    )
                if response.length:
                    raise ConnectionError("the answer was cut short")
                return response.status, body
        except (OSError, HTTPException) as error:
            cause = error.reason if isinstance(error, URLError) else error
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise StreamregError(
                    f"The certificate of the schema registry at {self._url} is not trusted"
                    f" ({cause.verify_message}). Give its authority's PEM file"
                ) from None
            raise RegistryUnavailable(
                f"The schema registry at {self._url} cannot be reached: {cause}"
            ) from None


def _path(path: str, **query: str) -> str:
    return f"{path}?{urlencode(query)}" if query else path


def _protobuf_schema(descriptor: str, imports: dict[str, str]) -> ProtobufSchema:
    try:
        from streamreg.sources.formats.protobuf import ProtobufSchema

        return ProtobufSchema(descriptor, imports)
    except ImportError:
        raise StreamregError(
            "These records are Protobuf, which needs an extra: pip install 'streamreg[protobuf]'"
        ) from None


def id_in(frame: bytes) -> int | UUID:
    return UUID(bytes=frame[1:]) if frame[0] else int.from_bytes(frame)
