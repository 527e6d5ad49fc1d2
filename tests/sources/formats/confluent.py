"""Records made by Confluent's own serializers, which register their schemas as they go.

`protos/descriptors.binpb` is protoc's output for the files beside it. To write it again:

    uv run --with grpcio-tools python -m tests.sources.formats.confluent
"""

import json
import tempfile
from functools import cache
from pathlib import Path

from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.common import protobuf as built_in
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message_factory import GetMessageClass

PROTOS = Path(__file__).with_name("protos")
OURS = ("geo.proto", "places.proto", "rides.proto", "later.proto", "legacy.proto")
IN_HEADER = {"schema.id.serializer": header_schema_id_serializer}


@cache
def _pool():
    # Confluent's serializer has put its own files, and Google's, in this one.
    pool = descriptor_pool.Default()
    for file in FileDescriptorSet.FromString((PROTOS / "descriptors.binpb").read_bytes()).file:
        pool.Add(file)
    return pool


def message(name, /, **fields):
    return GetMessageClass(_pool().FindMessageTypeByName(name))(**fields)


def serialized(registry, records, topic="t", avro=None, config=None):
    """Each record's value and headers. They are Protobuf messages, or dicts of an `avro` schema."""
    config = {"subject.name.strategy.type": "TOPIC"} | (config or {})
    with SchemaRegistryClient({"url": registry.url}) as client:

        @cache
        def serializer(kind):
            if avro:
                return AvroSerializer(client, json.dumps(avro), conf=config)
            return ProtobufSerializer(kind, client, config)

        contexts = [SerializationContext(topic, MessageField.VALUE, []) for _ in records]
        pairs = zip(records, contexts, strict=True)
        return [(serializer(type(one))(one, context), context.headers) for one, context in pairs]


def _compile():
    from grpc_tools import protoc

    modules = [module for name, module in vars(built_in).items() if name.endswith("_pb2")]
    known = [FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb) for module in modules]
    with tempfile.NamedTemporaryFile() as imports:
        Path(imports.name).write_bytes(FileDescriptorSet(file=known).SerializeToString())
        arguments = [f"-I{PROTOS}", f"--descriptor_set_in={imports.name}", *OURS]
        return protoc.main(["protoc", f"-o{PROTOS}/descriptors.binpb", *arguments])


if __name__ == "__main__":
    raise SystemExit(_compile())
