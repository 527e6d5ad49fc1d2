"""Record formats: JSON, Avro and CSV lines, in the envelopes that Kafka's tools put around them."""

from streamreg.sources.formats.decoder import RecordDecoder
from streamreg.sources.formats.options import FormatOptions
from streamreg.sources.formats.registry import RegistryUnavailable

__all__ = ["FormatOptions", "RecordDecoder", "RegistryUnavailable"]
