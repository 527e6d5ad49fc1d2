"""Objects under a URL, through obstore. Its failures are retold, as their text may hold secrets."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from streamreg.engine.checkpoint.protocol import StoreFailure
from streamreg.engine.config.values import StoreUrl
from streamreg.errors import MissingExtra, UsageError

try:
    from obstore import exceptions
    from obstore.store import from_url
except ImportError:
    raise MissingExtra(
        "an object store needs obstore; run pip install 'streamreg[cloud]'"
    ) from None

Version = dict[str, str]

BRIEF_TIMEOUT = timedelta(seconds=3)
"""For a request about a small object. It is tried twice."""
TRANSFER_TIMEOUT = timedelta(seconds=15)
"""For each 5 MiB of an upload, and for a silence in a download."""

_PARTS_AT_ONCE = 4
_VARIABLES = {"s3": "AWS_", "gs": "GOOGLE_", "az": "AZURE_"}
_ENDPOINT = re.compile(r"https?://([\w.-]+|\[[\w:.]+\])(:\d{1,5})?[\w/.~%-]*", re.ASCII)
_FULL = re.compile(r"Quota|StorageFull|InsufficientStorage|EntityTooLarge")
_LOGIN = re.compile(r"Token|Signature|AccessKey|Authenticat|Authoriz|AccessDenied")


class Conflict(Exception):
    """The object is not as the writer last saw it."""


class Bucket:
    """Names are relative to `url`, and the empty name is the object at `url` itself."""

    def __init__(self, url: StoreUrl) -> None:
        self.url = url
        self._variables = _VARIABLES[url.scheme]
        _check_variables(self._variables)
        with self._explained("open"):
            self._brief = _client(url, timeout=BRIEF_TIMEOUT)
            self._patient = _client(url, timeout=timedelta(hours=1), read_timeout=TRANSFER_TIMEOUT)

    def get_small(self, name: str) -> tuple[bytes, Version] | None:
        with suppress(FileNotFoundError), self._explained("read"):
            found = self._brief.get(self._key(name))
            version = _version(found.meta)
            return bytes(found.bytes()), version
        return None

    def swap(self, name: str, content: bytes, version: Version | None) -> Version:
        """Write a small object if it still has `version`, which is None if it must not exist."""
        try:
            with self._explained("write to"):
                return _version(self._brief.put(self._key(name), content, mode=version or "create"))
        except FileNotFoundError:
            raise Conflict from None

    def version(self, name: str) -> Version | None:
        found = None
        with suppress(FileNotFoundError), self._explained("read"):
            found = self._brief.head(self._key(name)) if self._key(name) else None
        # Some servers show a folder as an empty object.
        return _version(found) if found and found["size"] else None

    def get(self, name: str) -> bytes:
        """Raises `FileNotFoundError`."""
        with self._explained("read"):
            return bytes(self._patient.get(self._key(name)).bytes())

    def put(self, name: str, content: bytes) -> None:
        with self._explained("write to", may_be_missing=False):
            self._patient.put(self._key(name), content, max_concurrency=_PARTS_AT_ONCE)

    def sizes(self, folder: str) -> dict[str, int]:
        with self._explained("list", may_be_missing=False):
            found = self._patient.list(self._key(folder)).collect()
        return {f"{folder}/{each['path'].rpartition('/')[2]}": each["size"] for each in found}

    def delete(self, names: Collection[str]) -> None:
        with self._explained("delete from", may_be_missing=False):
            self._brief.delete([self._key(name) for name in names])

    def _key(self, name: str) -> str:
        return "/".join(filter(None, (self.url.path, name)))

    @contextmanager
    def _explained(self, verb: str, may_be_missing: bool = True) -> Iterator[None]:
        try:
            yield
        except (exceptions.AlreadyExistsError, exceptions.PreconditionError):
            raise Conflict from None
        except (exceptions.BaseError, OSError, ValueError, NotImplementedError) as error:
            no_bucket = re.search("NoSuchBucket|ContainerNotFound", str(error))
            if isinstance(error, FileNotFoundError) and may_be_missing and not no_bucket:
                raise FileNotFoundError from None
            cause = self._cause(str(error), bool(no_bucket))
            raise StoreFailure(f"cannot {verb} {self.url}: {cause}") from None

    def _cause(self, text: str, no_bucket: bool) -> str:
        """An answer may quote the request, with its key and token, so only its codes are shown."""
        status = "".join(re.findall(r"status code: (\d{3})", text)[:1])
        code = "".join(re.findall(r"<Code>([A-Za-z]{1,50})</Code>", text)[:1])
        said, variables = f"{status} {code}".strip(), f"the {self._variables}* variables"
        if no_bucket:
            return f"there is no bucket {self.url.bucket}. Create it, or check the name."
        if status == "507" or _FULL.search(code):
            return f"it is full ({said}). Make room, or raise the quota."
        if status in ("401", "403") or _LOGIN.search(code):
            return (
                f"it refused the login ({said}). Check the credentials in {variables}, and that "
                "they may get, put, list and delete there."
            )
        if status.startswith("5") or status == "429":
            return f"it is failing, busy or full ({said}). Check the store."
        if status or "redirect" in text:
            return f"it answered {said or 'with a redirect'}. Check the region in {variables}."
        if "HTTP error" not in text:
            return f"its settings are wrong or incomplete. Check {variables}."
        fate = "it did not answer in time" if "Timeout" in text else "it cannot be reached"
        return f"{fate}. Check the network, and the endpoint and credentials in {variables}."


def _client(url: StoreUrl, **timeouts: Any) -> Any:
    # Plain HTTP is used only if the user's endpoint says http://.
    options: Any = {"allow_http": True, **timeouts}
    return from_url(
        f"{url.scheme}://{url.bucket}", client_options=options, retry_config={"max_retries": 1}
    )


def _version(about: Mapping[str, Any]) -> Version:
    return {name: about[name] for name in ("e_tag", "version") if about.get(name)}


def _check_variables(prefix: str) -> None:
    """These two slips make obstore panic."""
    for name, value in os.environ.items():
        if not name.startswith(prefix):
            continue
        if re.search("_(KEY|KEY_ID|TOKEN|REGION)$", name) and prefix != "GOOGLE_":
            if not re.fullmatch("[ -~]*", value):
                raise UsageError(f"{name} holds a line break or another odd character; remove it")
        elif re.search("_ENDPOINT(_URL|_URL_S3)?$", name) and not _ENDPOINT.fullmatch(value):
            raise UsageError(f"{name} is wrong; expected https://HOST or http://HOST:PORT")
