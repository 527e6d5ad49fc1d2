"""The same exact fit on Apache Spark: partitions become states, and states merge."""

from streamreg.spark.fitting import fit
from streamreg.spark.predicting import predict

__all__ = ["fit", "predict"]
