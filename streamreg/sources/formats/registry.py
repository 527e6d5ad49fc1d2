"""A client for the two calls of Confluent's schema registry API that reading needs."""

from __future__ import annotations

import base64
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

import msgspec

from streamreg.errors import StreamregError, UsageError
from streamreg.kernels.records import Refused
from streamreg.sources.formats.options import FormatOptions

if TYPE_CHECKING:
    from streamreg.sources.formats.avro import AvroSchema

MAX_SCHEMAS = 1000
MAX_ANSWER_BYTES = 8_388_608
MAX_REFERENCES = 100
_SCHEMA_NOT_FOUND = 40403


class RegistryUnavailable(StreamregError):
    """The registry may answer later. No record was consumed: decode the same ones again."""


class _Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int


class _Answer(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] | None = None


class _Failure(msgspec.Struct):
    error_code: int


class Registry:
    """Schemas by id. An id's schema never changes, so each is fetched once."""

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
        self._schemas: dict[int, AvroSchema | None] = {}
        self._refusals: dict[int, tuple[str, str]] = {}

    def schema(self, schema_id: int) -> AvroSchema | None:
        """An Avro schema, or None for a JSON one. Raises Refused if records cannot use the id."""
        if schema_id not in self._schemas:
            if schema_id in self._refusals:
                raise Refused(*self._refusals[schema_id])
            try:
                schema = self._load(schema_id)
            except Refused as refusal:
                self._refusals[schema_id] = refusal.args
                raise
            if len(self._schemas) >= MAX_SCHEMAS:
                del self._schemas[next(iter(self._schemas))]
            self._schemas[schema_id] = schema
        return self._schemas[schema_id]

    def forget_refusals(self) -> None:
        """An id that was unknown may have been registered since."""
        self._refusals.clear()

    def _load(self, schema_id: int) -> AvroSchema | None:
        # Ids are 32-bit signed, and the registry's reply to a larger one is not its usual 404.
        answer = self._get(f"/schemas/ids/{schema_id}") if schema_id < 2**31 else None
        if answer is None:
            raise Refused("unknown schema", f"the registry has no schema {schema_id}")
        if answer.schema_type == "JSON":
            return None
        if answer.schema_type != "AVRO":
            kind = answer.schema_type[:20]
            raise Refused("undecodable", f"schema {schema_id} is {kind!r}; expected Avro or JSON")

        from streamreg.sources.formats.avro import AvroSchema

        return AvroSchema(self._with_references(answer, set()))

    def _with_references(self, answer: _Answer, seen: set[_Reference]) -> list[str]:
        """The text of a schema, after that of each one that it needs."""
        texts = []
        for reference in answer.references or ():
            if reference in seen:
                continue
            seen.add(reference)
            if len(seen) > MAX_REFERENCES:
                raise Refused("undecodable", f"its schema refers to over {MAX_REFERENCES} others")
            subject = quote(reference.subject, safe="")
            needed = self._get(f"/subjects/{subject}/versions/{reference.version}?deleted=true")
            if needed is None:
                raise Refused("unknown schema", f"the registry has no schema for {subject}")
            texts += self._with_references(needed, seen)
        return [*texts, answer.schema]

    def _get(self, path: str) -> _Answer | None:
        status, body = self._request(path)
        registry = f"The schema registry at {self._url}"
        if status >= 500 or status in (408, 429):
            raise RegistryUnavailable(f"{registry} is unavailable (HTTP {status})")
        if status in (401, 403):
            raise StreamregError(
                f"{registry} refused access (HTTP {status}). Check its user name and password"
            )
        try:
            if status == 200:
                return msgspec.json.decode(body, type=_Answer)
            if msgspec.json.decode(body, type=_Failure).error_code == _SCHEMA_NOT_FOUND:
                return None
        except (ValueError, RecursionError):
            pass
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
                body = response.read(MAX_ANSWER_BYTES)
                if response.length and len(body) < MAX_ANSWER_BYTES:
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
