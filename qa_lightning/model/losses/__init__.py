"""One module for each family of losses. The registry imports them all."""
