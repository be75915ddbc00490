# @package _global_
# What all readers of sweeps/readers.yaml share. Each has the better of two learning rates, 2e-3
# and 5e-3, as tried on a quarter of the training questions.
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
