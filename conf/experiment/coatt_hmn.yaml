# @package _global_
# Expect 54.3 EM and 65.5 F1 after 1 epoch (42 minutes on one CPU core in bfloat16), with the
# en_core_web_lg_300d vectors of docs/results.md.
# This is the row "Coattention / HMN" of Hong, Hou and Zhao. They report no score, because the model
# was too expensive for them to train.
defaults:
  - coatt_ans_ptr
  - override /decoder: hmn

dropout: 0.0
embedding:
  trainable_null: false
optimizer:
  lr: 1.0e-3
encoder:
  sentinel: false
