"""The entry points `qa-train` and `qa`."""
