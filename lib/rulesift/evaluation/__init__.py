"""Cross-validation of the classifier, and the comparison of samplers."""
