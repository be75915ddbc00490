# @package _global_
# Expect 52.0 EM and 64.0 F1 after 1 epoch (18 minutes on one CPU core in bfloat16), with the
# en_core_web_lg_300d vectors of docs/results.md.
# This is the row "Coattention / LSTM" of Hong, Hou and Zhao, who report 35.16 EM and 46.80 F1.
defaults:
  - coatt_hmn
  - override /decoder: lstm
  - override /search: greedy

decoder:
  position_bias: true
