# @package _global_
defaults:
  - /experiment/readers/recipe
  - override /encoder: bidaf
  - override /decoder: bidaf

optimizer:
  lr: 5.0e-3
