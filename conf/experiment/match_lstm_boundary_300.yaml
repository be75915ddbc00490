# @package _global_
# Published: 63.1 EM, 72.7 F1. Wang and Jiang (2016), "Boundary + search, l = 300", dev set.
defaults:
  - match_lstm_boundary

hidden_size: 300
