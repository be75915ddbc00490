# @package _global_
# This is the row "Sequence" of Wang and Jiang (2016), who report 54.4 EM and 68.2 F1 on the dev
# set. Our score is in docs/results.md.
defaults:
  - match_lstm_boundary
  - override /decoder: ans_ptr_sequence
  - override /search: greedy

# This departs from the paper. The first two epochs train on the loss of the answer's start alone,
# because under the full loss the attention needs three epochs to learn to match words.
start_only_epochs: 2
trainer:
  max_epochs: 30
