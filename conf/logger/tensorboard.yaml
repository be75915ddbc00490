# Logs to tensorboard/ in the run folder, as well as to metrics.csv.
name: tensorboard
