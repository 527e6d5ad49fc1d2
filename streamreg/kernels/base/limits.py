"""The range of input that the kernels accept."""

import struct

# With these two, a weighted square summed over any real stream stays inside a float64.
MAX_VALUE = 1e100
MAX_WEIGHT = 1e50

# An exact model holds D² numbers and spends D² operations on a row.
MAX_EXACT_FEATURES = 2000
# An adaptive one holds 4·D².
MAX_ADAPTIVE_FEATURES = 1000

# 0001-01-02 and 9999-01-01, in epoch seconds. Databases write the days past them for "no date".
EARLIEST_TIME = -62135510400.0
LATEST_TIME = 253370764800.0
# 1900-01-01 and 2200-01-01. In a record, a bare number past them is more likely in another unit.
EARLIEST_BARE_TIME = -2208988800.0
LATEST_BARE_TIME = 7258118400.0

# One encoded record: its size, its objects and arrays open at once, and a category's characters.
MAX_RECORD_BYTES = 1_048_576
MAX_NESTING = 200
MAX_LABEL_LENGTH = 1000

# The rows of one window, each with three numbers beside its own.
MAX_WINDOW_BYTES = 2 << 30

# The copies of its state from which one model's robust errors come.
MAX_SEGMENT_BYTES = 48 << 20

# The models of all the keys of one PerKey.
MAX_KEY_BYTES = 2 << 30

NO_FIELD_BITS = 0x7FF8_0000_0000_0001
NO_FIELD: float = struct.unpack("d", struct.pack("Q", NO_FIELD_BITS))[0]
"""The NaN that stands for the target of a record that has no such field, not even a null one."""
