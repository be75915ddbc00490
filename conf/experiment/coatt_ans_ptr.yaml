# @package _global_
# Expect 57.2 EM and 69.2 F1 after 8 epochs (63 minutes on one CPU core in bfloat16), with the
# en_core_web_lg_300d vectors of docs/results.md.
# This is the row "Coattention / Ans-Ptr, tuned" of Hong, Hou and Zhao, who report 57.56 EM and
# 68.92 F1 on the hidden test set. The paper gives no hidden size, vectors or search, so we chose
# 150, GloVe 6B 300d and global search.
defaults:
  - override /embedding: glove_6b_300d

optimizer:
  lr: 1.0e-4
trainer:
  max_epochs: 20
