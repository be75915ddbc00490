# @package _global_
# Published: 48.44 EM, 59.57 F1. Hong, Hou and Zhao, "Coattention / LSTM, tuned".
defaults:
  - coatt_ans_ptr
  - override /decoder: lstm
  - override /search: greedy
