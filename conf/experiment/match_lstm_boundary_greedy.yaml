# @package _global_
# Expect 61.3 EM and 72.0 F1 after 15 epochs (93 minutes on one CPU core in bfloat16), with the
# en_core_web_lg_300d vectors of docs/results.md.
# This is the row "Boundary" of Wang and Jiang (2016), who report 61.1 EM and 71.2 F1 on the dev
# set.
defaults:
  - match_lstm_boundary
  - override /search: greedy
