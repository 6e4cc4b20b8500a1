"""Delimited text: Spark splits and reads the bytes, and each task decodes and parses its lines."""
