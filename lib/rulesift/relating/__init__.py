"""One product: what is bought with it at each level, and what is bought instead of it."""
