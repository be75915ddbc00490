# @package _global_
# Expect 50.2 EM and 62.4 F1 after 1 epoch (19 minutes on one CPU core in bfloat16), with the
# en_core_web_lg_300d vectors of docs/results.md.
# This is the row "Match-LSTM / Ans-Ptr" of Hong, Hou and Zhao, who report 27.34 EM and 39.65 F1.
defaults:
  - coatt_ans_ptr
  - override /encoder: match_lstm
  - override /search: greedy

dropout: 0.0
embedding:
  trainable_null: false
optimizer:
  lr: 1.0e-3
