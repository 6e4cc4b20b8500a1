"""How much more often items meet than size, store and season lead one to expect, by customer."""
