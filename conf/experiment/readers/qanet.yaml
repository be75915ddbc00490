# @package _global_
defaults:
  - /experiment/readers/recipe
  - override /encoder: qanet
  - override /decoder: qanet

optimizer:
  lr: 5.0e-3
