"""Record formats: JSON, Avro and CSV lines, in the envelopes that Kafka's tools put around them."""

from streamreg.kernels.base.limits import MAX_RECORD_BYTES
from streamreg.sources.formats.decoder import RecordDecoder
from streamreg.sources.formats.options import FormatOptions
from streamreg.sources.formats.registry import RegistryUnavailable
from streamreg.sources.source import KEY, TIMESTAMP

__all__ = [
    "KEY",
    "MAX_RECORD_BYTES",
    "TIMESTAMP",
    "FormatOptions",
    "RecordDecoder",
    "RegistryUnavailable",
]
