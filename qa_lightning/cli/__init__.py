"""The entry points `qa-train` and `qa`. They parse and print, and nothing else."""
