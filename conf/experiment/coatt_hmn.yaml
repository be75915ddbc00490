# @package _global_
# Published: no score, too expensive to train. Hong, Hou and Zhao, "Coattention / HMN".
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
