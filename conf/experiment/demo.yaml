# @package _global_
# A demonstration on a sample written from templates: about a minute, and nothing to download.
defaults:
  - override /data: demo
  - override /embedding: random

hidden_size: 64
dropout: 0.1
optimizer:
  lr: 3.0e-3
trainer:
  max_epochs: 2
