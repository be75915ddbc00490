# Arguments of Lightning's EarlyStopping. Add any other with +callbacks.early_stopping.NAME=VALUE.
early_stopping:
  monitor: null # null is the F1 that picks the checkpoint: dev/f1, or holdout/f1
  mode: null # null is min for a loss, otherwise max
  patience: 3 # evaluations
  min_delta: 0.0
