"""The span search, exact match and F1, and comparisons of scores. None of it needs torch."""
