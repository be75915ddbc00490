# @package _global_
# Our best model: 67.8 EM and 77.3 F1 in 127 minutes on one core, with GloVe 6B 50d.
defaults:
  - fast

hidden_size: 80
dropout: 0.17
variational_dropout: true
optimizer:
  lr: 4.0e-3
  warmup: 0.005
  average: 0.999
trainer:
  max_epochs: 8
