# @package _global_
# Expect 65.2 EM and 75.5 F1 after 1 epoch (4 minutes on one CPU core in bfloat16), with
# GloVe 6B 50d.
# This is a small coattention model that trains quickly on a laptop. Its settings were chosen on a
# holdout of the training articles.
defaults:
  - override /optimizer: muon

hidden_size: 64
dropout: 0.0
extra_layers: 1
question_start: true
encoder:
  bidirectional: true
embedding:
  features: true
  soft_match: true
  characters: 32
data:
  batch_size: 64
  max_tokens: 25600
optimizer:
  lr: 8.0e-3
  betas: [0.9, 0.99]
  warmup: 0.02
  decay: 0.8
trainer:
  max_epochs: 1
