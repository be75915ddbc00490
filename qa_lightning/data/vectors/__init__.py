"""Word vector files and the vocabulary."""
