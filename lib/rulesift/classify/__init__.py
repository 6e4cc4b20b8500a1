"""Discretising, the IACD rule classifier, and folds."""
