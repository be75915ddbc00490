# @package _global_
defaults:
  - /experiment/readers/recipe
  - override /encoder: r_net

optimizer:
  lr: 5.0e-3
