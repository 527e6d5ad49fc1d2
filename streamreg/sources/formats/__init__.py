"""Record formats: JSON, Avro, Protobuf and CSV lines, in the envelopes of Kafka's tools."""

from streamreg.sources.formats.decoder import RecordDecoder
from streamreg.sources.formats.options import FormatOptions
from streamreg.sources.formats.registry import RegistryUnavailable

__all__ = ["FormatOptions", "RecordDecoder", "RegistryUnavailable"]
