# @package _global_
# Expect 65.4 EM and 75.4 F1 after 1 epoch (2 minutes on one CPU core in bfloat16), with
# subword vectors.
# This is our quickest way to a good reader. It is a narrower `fast` on subword vectors, which reads
# excerpts for most of its steps. It downloads nothing but SQuAD.
defaults:
  - fast
  - override /embedding: subwords

hidden_size: 48
data:
  excerpts: 0.8
