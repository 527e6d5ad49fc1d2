"""The same exact fit on Apache Spark: partitions become states, and states merge."""

from streamreg.spark.batch import fit, predict

__all__ = ["fit", "predict"]
