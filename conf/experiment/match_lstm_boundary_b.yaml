# @package _global_
# Expect 63.2 EM and 73.3 F1 after 7 epochs (57 minutes on one CPU core in bfloat16), with the
# en_core_web_lg_300d vectors of docs/results.md.
# This is the row "Boundary + search + b" of Wang and Jiang (2016), who report 63.4 EM and 73.0 F1
# on the dev set.
defaults:
  - match_lstm_boundary

encoder:
  bidirectional: true
trainer:
  max_epochs: 20
