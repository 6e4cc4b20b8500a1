"""What a cell means: text, a number or a date."""
