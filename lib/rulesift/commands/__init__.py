"""Each command is its options, one call of the API, and printing."""
