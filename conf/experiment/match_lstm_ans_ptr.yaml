# @package _global_
# Published: 27.34 EM, 39.65 F1. Hong, Hou and Zhao, "Match-LSTM / Ans-Ptr".
defaults:
  - coatt_ans_ptr
  - override /encoder: match_lstm
  - override /search: greedy

dropout: 0.0
embedding:
  trainable_null: false
optimizer:
  lr: 1.0e-3
