"""One module for each family of decoders. The registry imports them all."""
