"""Packed baskets, what they know, and counting given itemsets in them."""
