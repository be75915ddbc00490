# @package _global_
# Expect 67.6 EM and 77.5 F1 after 6 epochs (92 minutes on one CPU core in bfloat16), with the
# en_core_web_lg_300d vectors of docs/results.md.
# This is the single model "BiDAF" of Seo et al. (2016), who report 67.7 EM and 77.3 F1 on the
# dev set.
defaults:
  - override /encoder: bidaf
  - override /decoder: bidaf
  - override /optimizer: adadelta
  - override /embedding: glove_6b_100d

hidden_size: 100
data:
  batch_size: 60
  max_tokens: 24000 # This keeps 60 questions in a batch up to 400 tokens of context.
embedding:
  characters: 100
  dropout: 0.2
optimizer:
  lr: 0.5
  rho: 0.95
  average: 0.999
trainer:
  max_epochs: 12
