# @package _global_
# Expect 63.9 EM and 74.0 F1 after 9 epochs (81 minutes on one CPU core in bfloat16), with the
# en_core_web_lg_300d vectors of docs/results.md.
# This is the row "Bi-Ans-Ptr + search + b" of Wang and Jiang (2016), who report 64.1 EM and 73.9 F1
# on the dev set.
defaults:
  - match_lstm_boundary_b
  - override /decoder: bi_ans_ptr
