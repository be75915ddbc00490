# @package _global_
# Published: 64.1 EM, 73.9 F1. Wang and Jiang (2016), "Bi-Ans-Ptr + search + b", dev set.
defaults:
  - match_lstm_boundary_b
  - override /decoder: bi_ans_ptr
