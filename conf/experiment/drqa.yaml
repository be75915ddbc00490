# @package _global_
# This is the reader of "DrQA" by Chen et al. (2017), who report 69.5 EM and 78.8 F1 on the dev set.
defaults:
  - override /encoder: drqa
  - override /decoder: drqa
  - override /optimizer: adamax
  - override /embedding: glove_840b_300d

hidden_size: 128
dropout: 0.3
embedding:
  features: true
  dropout: 0.3
trainer:
  max_epochs: 40
