"""`make reproduce`: run folders, then `results/`, then the tables and the plot of the docs."""
