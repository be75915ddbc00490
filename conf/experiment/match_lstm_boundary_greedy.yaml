# @package _global_
# Published: 61.1 EM, 71.2 F1. Wang and Jiang (2016), "Boundary", dev set.
defaults:
  - match_lstm_boundary
  - override /search: greedy
