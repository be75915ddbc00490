# @package _global_
# Published: 21.09 EM, 30.06 F1. Hong, Hou and Zhao, "LSTM / LSTM".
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
