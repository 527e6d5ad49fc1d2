"""Score, then learn: what the library, the engine and Spark share."""

# A checkpoint holds guards, and `streamreg.load` can build only the kinds that are imported.
from streamreg.training import guards as guards
