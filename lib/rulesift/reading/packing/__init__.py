"""Baskets become blocks: grouped, counted, given one spelling, and sorted by customer."""
