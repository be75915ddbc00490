# @package _global_
# For a laptop.
hidden_size: 64
dropout: 0.05
extra_layers: 1
question_start: true
encoder:
  bidirectional: true
embedding:
  features: true
  aligned: true
optimizer:
  lr: 5.0e-3
  warmup: 0.02
  decay: 0.6
trainer:
  max_epochs: 1
