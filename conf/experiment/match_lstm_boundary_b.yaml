# @package _global_
# Published: 63.4 EM, 73.0 F1. Wang and Jiang (2016), "Boundary + search + b", dev set.
defaults:
  - match_lstm_boundary

encoder:
  bidirectional: true
