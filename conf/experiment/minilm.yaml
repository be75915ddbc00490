# @package _global_
# The usual BERT reader on a MiniLM of 6 layers and 22M parameters. Hours on a CPU.
defaults:
  - override /embedding: transformer
  - override /encoder: none
  - override /decoder: affine
  - override /optimizer: adamw

dropout: 0.0
embedding:
  model: cross-encoder/ms-marco-MiniLM-L6-v2
  lr: 1.5e-4
  dropout: 0.0
data:
  batch_size: 16
optimizer:
  clip_norm: 1.0
  warmup: 0.05
  schedule: linear
search:
  max_tokens: 30
trainer:
  max_epochs: 1
