"""A saved model answers questions."""
