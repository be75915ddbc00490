"""One module for each encoder. The registry imports them all."""
