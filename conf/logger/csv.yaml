# Only metrics.csv.
name: csv
