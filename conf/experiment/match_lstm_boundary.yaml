# @package _global_
# Expect 62.9 EM and 73.5 F1 after 15 epochs (153 minutes on one CPU core in bfloat16), with the
# en_core_web_lg_300d vectors of docs/results.md.
# This is the row "Boundary + search" of Wang and Jiang (2016), who report 63.0 EM and 72.7 F1 on
# the dev set.
defaults:
  - override /encoder: match_lstm
  - override /optimizer: adamax
  - override /embedding: glove_840b_300d

data:
  batch_size: 30
embedding:
  trainable_null: false
  # This suits 300-dimensional vectors. With 50 dimensions, embedding.dropout=0 learns much faster.
  dropout: 0.4
trainer:
  max_epochs: 15
