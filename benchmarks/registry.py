"""Avro and Protobuf records to rows of numbers, beside Confluent's deserializers."""

import threading
from operator import attrgetter, itemgetter

import numpy as np
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message_factory import GetMessages

from benchmarks.timing import Race, feature_names, make_rows, time_each
from streamreg.sources.formats import FormatOptions, RecordDecoder
from streamreg.sources.source import Fields
from streamreg.table import Labels
from tests.sources.formats.confluent import serialized
from tests.sources.formats.registry import Registry, record

# The features that a record has, those of them that are used, and how many records.
SIZES = [(10, 10, 10_000), (100, 100, 2000), (100, 5, 2000)]
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


def message_class(names):
    file = FileDescriptorProto(name=f"row{len(names)}.proto", syntax="proto3")
    row = file.message_type.add(name="Row")
    for number, name in enumerate(names, start=1):
        row.field.add(name=name, number=number, type=FieldDescriptorProto.TYPE_DOUBLE)
    return GetMessages([file])["Row"]


def race(kind, registry, X, used, values, deserialize, getter):
    """Protobuf's library makes a value only when it is asked for, so both sides ask alike."""
    (count, width), X = X.shape, X[:, :used]
    fields = Fields(("y",), tuple(feature_names(width)[:used]), settled=True)
    decoder = RecordDecoder(fields, FormatOptions(registry=registry.url))
    parts, offsets = Labels(np.zeros(count, dtype=np.int32), ["t/0"]), np.arange(count)
    context = SerializationContext("t", MessageField.VALUE)
    row_of = getter(*fields.features, "y")

    def theirs():
        return np.array([row_of(deserialize(value, context)) for value in values])

    assert np.array_equal(theirs()[:, :-1], X)
    assert np.array_equal(decoder.decode(values, parts, offsets).x.values, X)
    times = time_each(count, lambda: decoder.decode(values, parts, offsets), theirs, repeats=3)
    return Race(
        f"{kind} to rows, {used} of {width} features", f"Confluent's `{kind}Deserializer`", *times
    )


def races():
    with Registry() as registry, SchemaRegistryClient({"url": registry.url}) as client:
        threading.Thread(target=registry.serve_forever, daemon=True).start()
        for width, used, count in SIZES:
            (X, y), names = make_rows(count, width), [*feature_names(width), "y"]
            rows = [dict(zip(names, row, strict=True)) for row in np.column_stack([X, y]).tolist()]
            kind, schema = message_class(names), record(**dict.fromkeys(names, "double"))
            values = [value for value, _ in serialized(registry, [kind(**row) for row in rows])]
            yield race(
                "Protobuf",
                registry,
                X,
                used,
                values,
                ProtobufDeserializer(kind, BY_TOPIC),
                attrgetter,
            )
            values = [value for value, _ in serialized(registry, rows, avro=schema)]
            yield race(
                "Avro",
                registry,
                X,
                used,
                values,
                AvroDeserializer(client, conf=BY_TOPIC),
                itemgetter,
            )
        registry.shutdown()
