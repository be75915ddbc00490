# These are the arguments of Lightning's EarlyStopping. You can add any of its other arguments with
# +callbacks.early_stopping.NAME=VALUE.
early_stopping:
  monitor: null # With null, it monitors the F1 that selects the checkpoint: dev/f1 or holdout/f1.
  mode: null # With null, a loss is minimised and any other metric is maximised.
  patience: 3 # Training stops after this many evaluations without improvement.
  min_delta: 0.0
