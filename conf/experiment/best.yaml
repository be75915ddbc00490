# @package _global_
# Our best model: 66.2 EM and 75.9 F1 in 122 minutes on one core, with GloVe 6B 50d.
defaults:
  - fast

hidden_size: 80
dropout: 0.12
variational_dropout: true
embedding:
  aligned: true
optimizer:
  lr: 4.0e-3
  warmup: 0.005
  average: 0.999
trainer:
  max_epochs: 6
