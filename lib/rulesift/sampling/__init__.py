"""Exact neighbours, samplers and their comparison."""
