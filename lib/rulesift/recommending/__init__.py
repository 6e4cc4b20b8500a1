"""Rules and baskets to the items that each basket lacks."""
