# @package _global_
# Expect 67.5 EM and 77.5 F1 after 8 epochs (41 minutes on one CPU core in bfloat16), with
# GloVe 6B 50d. This is our best coattention model. It is `readers/coattention` with a larger hidden
# size, more dropout, averaged weights and more epochs.
defaults:
  - /experiment/readers/coattention

hidden_size: 80
dropout: 0.17
variational_dropout: true
optimizer:
  lr: 4.0e-3
  warmup: 0.005
  average: 0.999
trainer:
  max_epochs: 8
