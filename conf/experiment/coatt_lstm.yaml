# @package _global_
# Published: 35.16 EM, 46.80 F1. Hong, Hou and Zhao, "Coattention / LSTM".
defaults:
  - coatt_hmn
  - override /decoder: lstm
  - override /search: greedy

decoder:
  position_bias: true
