# @package _global_
# Expect 50.6 EM and 62.5 F1 after 1 epoch (14 minutes on one CPU core in bfloat16), with the
# en_core_web_lg_300d vectors of docs/results.md.
# This is the row "Coattention / Affine" of Hong, Hou and Zhao, who report 8.59 EM and 11.51 F1.
defaults:
  - coatt_lstm
  - override /decoder: affine
