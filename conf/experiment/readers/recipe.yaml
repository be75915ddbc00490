# @package _global_
# What all readers of sweeps/readers.yaml share: `fast`, less its choices about the encoder.
hidden_size: 64
dropout: 0.05
question_start: true
embedding:
  features: true
  characters: 32
optimizer:
  warmup: 0.02
  decay: 0.6
trainer:
  max_epochs: 1
