"""A user's documents: from files to text, to passages, to a ranking."""
