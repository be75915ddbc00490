# @package _global_
# Expect 63.6 EM and 74.1 F1 after 10 epochs (148 minutes on one CPU core in bfloat16), with the
# en_core_web_lg_300d vectors of docs/results.md.
# This is the row "Boundary + search, l = 300" of Wang and Jiang (2016), who report 63.1 EM and 72.7
# F1 on the dev set.
defaults:
  - match_lstm_boundary

hidden_size: 300
trainer:
  max_epochs: 10
