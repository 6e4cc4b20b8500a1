"""--join: the columns of a product, store or customer table, beside each line of the log."""
