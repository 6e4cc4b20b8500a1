"""What a line knows beside its basket and item: quantity, customer, store, time and money."""
