"""The Spark engine. Nothing else in the core imports pyspark."""

import warnings

# Given when pyspark.ml is imported. The engine hands Spark Arrow, not pandas.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
