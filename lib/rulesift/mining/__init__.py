"""Baskets to itemsets to rules with counts."""
