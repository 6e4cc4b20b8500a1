"""pyspark.ml estimators and transformers."""
