# @package _global_
# Trains in about a minute on a sample generated from templates, and downloads nothing.
defaults:
  - override /data: demo
  - override /embedding: random

hidden_size: 64
dropout: 0.1
optimizer:
  lr: 3.0e-3
trainer:
  max_epochs: 2
