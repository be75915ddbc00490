# @package _global_
# Published: 57.56 EM, 68.92 F1. Hong, Hou and Zhao, "Coattention / Ans-Ptr, tuned", hidden test set.
# The paper gives no hidden size, vectors or search: 150, GloVe 6B 300d and global are ours.
defaults:
  - override /embedding: glove_6b_300d

optimizer:
  lr: 1.0e-4
trainer:
  max_epochs: 20
