"""Two mined logs to the rules that truly changed between them."""
