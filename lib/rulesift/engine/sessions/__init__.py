"""Finding or starting a Spark session."""
