"""Links a .proto file's descriptor from the registry with the files that it imports."""

from __future__ import annotations

import base64
import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto as File
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from streamreg.errors import StreamregError
from streamreg.kernels.text.records import RejectedRecord
from streamreg.sources.formats.rejects import undecodable

# The registry knows Google's and Confluent's own files, so a schema need not refer to them.
_GOOGLES = re.compile(r"google/(protobuf|type)/\w+\.proto")
_DECIMAL = "confluent/type/decimal.proto"
_CONFLUENTS: dict[str, dict[str, dict[str, Any]]] = {
    "confluent/meta.proto": {},  # It declares only options, which reading does not need.
    _DECIMAL: {
        "Decimal": {
            "value": Field.TYPE_BYTES,
            "precision": Field.TYPE_UINT32,
            "scale": Field.TYPE_INT32,
        }
    },
    "confluent/type/variant.proto": {
        "Variant": {"metadata": Field.TYPE_BYTES, "value": Field.TYPE_BYTES}
    },
}
_FORMER_DECIMAL = "confluent/types/decimal.proto"


def compiled_file(descriptor: str, imports: dict[str, str]) -> Any:
    """Each schema gets a pool of its own, as two versions of a file declare the same names."""
    pool, added = DescriptorPool(), set()

    def add(path: str, file: File) -> Any:
        added.add(path)
        # The registry calls every file "default".
        file.name = path
        for needed in file.dependency:
            if needed not in added:
                add(needed, _built_in(needed) or _imported(needed, imports))
        return pool.AddSerializedFile(file.SerializeToString())

    try:
        return add("<record>", _decoded(descriptor))
    except (TypeError, DecodeError, RecursionError) as error:
        raise undecodable(f"its Protobuf schema is invalid: {error!s:.200}") from None


def _imported(path: str, imports: dict[str, str]) -> File:
    if path not in imports:
        raise RejectedRecord(
            "unknown schema", f"its schema imports {path!r:.200}, and has no reference to it"
        )
    return _decoded(imports[path])


def _decoded(descriptor: str) -> File:
    try:
        return File.FromString(base64.b64decode(descriptor, validate=True))
    except ValueError:
        raise StreamregError(
            "The schema registry gave a Protobuf schema as text, and not with format=serialized "
            "as Confluent's deserializers need it too. Upgrade the registry"
        ) from None


def _built_in(path: str) -> File | None:
    if path == _FORMER_DECIMAL:
        return File(dependency=[_DECIMAL], public_dependency=[0])
    if path in _CONFLUENTS:
        file = File(package="confluent.type", syntax="proto3")
        for name, fields in _CONFLUENTS[path].items():
            message = file.message_type.add(name=name)
            for number, (field, kind) in enumerate(fields.items(), start=1):
                message.field.add(name=field, number=number, type=kind)
        return file
    module = path.removesuffix(".proto").replace("/", ".") + "_pb2"
    if _GOOGLES.fullmatch(path) and find_spec(module):
        return File.FromString(import_module(module).DESCRIPTOR.serialized_pb)
    return None
