# @package _global_
# Published: 8.59 EM, 11.51 F1. Hong, Hou and Zhao, "Coattention / Affine".
defaults:
  - coatt_lstm
  - override /decoder: affine
