# @package _global_
# This is the single model "R-Net" of Wang et al. (2017), who report 71.1 EM and 79.5 F1 on the
# dev set.
defaults:
  - override /encoder: r_net
  - override /optimizer: adadelta
  - override /embedding: glove_840b_300d

hidden_size: 75
question_start: true
embedding:
  characters: 150
  dropout: 0.2
optimizer:
  rho: 0.95
trainer:
  max_epochs: 30
