"""A log of packed baskets, in one process or over Spark: its roles, its blocks, counting, and its groups."""
