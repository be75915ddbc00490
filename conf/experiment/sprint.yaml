# @package _global_
# This is our quickest way to a good reader. It is a narrower `fast` on subword vectors, which reads
# excerpts for most of its steps. It downloads nothing but SQuAD.
defaults:
  - fast
  - override /embedding: subwords

hidden_size: 48
data:
  excerpts: 0.8
