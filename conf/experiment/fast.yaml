# @package _global_
# Expect 63.1 EM and 73.6 F1 after 1 epoch (16 minutes on one CPU core), with GloVe 6B 50d.
# This is a small coattention model that trains quickly on a laptop.
hidden_size: 64
dropout: 0.05
extra_layers: 1
question_start: true
encoder:
  bidirectional: true
embedding:
  features: true
  characters: 32
optimizer:
  lr: 5.0e-3
  warmup: 0.02
  decay: 0.6
trainer:
  max_epochs: 1
