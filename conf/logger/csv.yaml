# Logs only to metrics.csv in the run folder.
name: csv
