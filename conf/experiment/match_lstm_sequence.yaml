# @package _global_
# Published: 54.4 EM, 68.2 F1. Wang and Jiang (2016), "Sequence", dev set.
defaults:
  - match_lstm_boundary
  - override /decoder: ans_ptr_sequence
  - override /search: greedy

# This is not in the paper. Under the full loss, attention needs three epochs to match words.
start_only_epochs: 2
trainer:
  max_epochs: 30
