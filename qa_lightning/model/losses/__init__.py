"""One module for each loss. The registry imports them all."""
