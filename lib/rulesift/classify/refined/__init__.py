"""The default classifier: boosted ensembles of rules, distilled into a short list."""
