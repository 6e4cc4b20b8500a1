"""Scored rules to clusters of measures and a shortlist."""
