# @package _global_
# Trains on a single batch until its loss is near zero, to check that the model can learn.
defaults:
  - override /logger: csv

dropout: 0.0
embedding:
  dropout: 0.0
optimizer:
  lr: 3.0e-3
  warmup: 0.0
  decay: 0.0
  average: 0.0
trainer:
  overfit_batches: 1
  max_epochs: 1000
  val_check_interval: 20
callbacks:
  early_stopping:
    monitor: train/loss
    stopping_threshold: 0.02
    patience: 1000
