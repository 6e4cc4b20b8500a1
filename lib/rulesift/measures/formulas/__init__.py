"""The built-in measures, one definition each. The catalogue finds them by module."""
