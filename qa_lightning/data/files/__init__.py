"""Question and prediction files, read into examples."""
