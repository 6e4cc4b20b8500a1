"""The evidence for a rule: strata, expected counts, tests by customer, and corrections for many tests."""
