"""Learned weights: EASE (Steck 2019), a weighted set of pair rules, with some longer rules beside them."""
