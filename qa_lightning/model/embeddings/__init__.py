"""One module for each family of embeddings. The registry imports them all."""
