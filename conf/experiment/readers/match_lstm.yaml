# @package _global_
defaults:
  - /experiment/readers/recipe
  - override /encoder: match_lstm

extra_layers: 1
encoder:
  bidirectional: true
optimizer:
  lr: 5.0e-3
