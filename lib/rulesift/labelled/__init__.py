"""Labels, features and folds, as the classifier, the samplers and their evaluation all see them."""
