# @package _global_
# This is "QANet" of Yu et al. (2018), who report 73.6 EM and 82.7 F1 on the dev set without their
# augmented data.
defaults:
  - override /encoder: qanet
  - override /decoder: qanet
  - override /embedding: glove_840b_300d

hidden_size: 128
dropout: 0.1
embedding:
  characters: 200
  dropout: 0.1
optimizer:
  betas: [0.8, 0.999]
  weight_decay: 3.0e-7
  warmup: 0.0067 # This is the first 1,000 of about 150,000 steps.
  average: 0.9999
search:
  max_tokens: 30
trainer:
  max_epochs: 55
