# @package _global_
# Expect 26.9 EM and 36.9 F1 after 1 epoch (14 minutes on one CPU core in bfloat16), with the
# en_core_web_lg_300d vectors of docs/results.md.
# This is the row "LSTM / LSTM" of Hong, Hou and Zhao, who report 21.09 EM and 30.06 F1.
defaults:
  - coatt_ans_ptr
  - override /encoder: lstm_summary
  - override /decoder: lstm
  - override /search: greedy

dropout: 0.0
embedding:
  trainable_null: false
optimizer:
  lr: 1.0e-3
decoder:
  position_bias: true
