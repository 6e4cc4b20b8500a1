"""The rows that a condition and a time window keep."""
