"""Options in, files out: the only code that starts a Spark session."""
