# @package _global_
# Expect 58.5 EM and 68.4 F1 after 16 epochs (120 minutes on one CPU core in bfloat16), with the
# en_core_web_lg_300d vectors of docs/results.md.
# This is the row "Sequence" of Wang and Jiang (2016), who report 54.4 EM and 68.2 F1 on the dev
# set.
defaults:
  - match_lstm_boundary
  - override /decoder: ans_ptr_sequence
  - override /search: greedy

decoder:
  mean_loss: true # as in the authors' code, where the paper has the sum
# This departs from the paper. The first two epochs train on the loss of the answer's start alone,
# because under the full loss the attention needs three epochs to learn to match words.
start_only_epochs: 2
trainer:
  max_epochs: 30
