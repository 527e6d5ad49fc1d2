"""Score, then learn: what the library, the engine and Spark share."""
