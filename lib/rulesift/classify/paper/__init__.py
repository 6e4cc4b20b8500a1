"""IACD as its paper gives it."""
