# @package _global_
defaults:
  - /experiment/readers/recipe
  - override /encoder: drqa
  - override /decoder: drqa

optimizer:
  lr: 5.0e-3
