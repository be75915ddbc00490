# @package _global_
# Expect 72.9 EM and 81.7 F1 after 8 epochs (58 minutes on one CPU core in bfloat16), with
# subword vectors.
# This is our best coattention model. It is a wider `sprint` with dropout, averaged weights and more
# epochs. It downloads nothing but SQuAD.
defaults:
  - sprint

hidden_size: 80
dropout: 0.2
variational_dropout: true
embedding:
  dropout: 0.08
data:
  excerpts: 0.25
optimizer:
  lr: 5.0e-3
  weight_decay: 0.05
  warmup: 0.005
  decay: 0.7
  average: 0.999
trainer:
  max_epochs: 8
