"""Counts to measure columns."""
