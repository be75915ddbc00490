# @package _global_
# Published: 63.0 EM, 72.7 F1. Wang and Jiang (2016), "Boundary + search", dev set.
defaults:
  - override /encoder: match_lstm
  - override /optimizer: adamax
  - override /embedding: glove_840b_300d

data:
  batch_size: 30
embedding:
  trainable_null: false
  dropout: 0.4 # for 300 dimensions; with 50, embedding.dropout=0 learns far faster
trainer:
  max_epochs: 15
