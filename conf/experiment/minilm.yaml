# @package _global_
# Expect 76.2 EM and 85.2 F1 after 1 epoch (103 minutes on two CPU cores in bfloat16).
# This is the standard BERT reader, on a MiniLM with 6 layers and 22M parameters.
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
