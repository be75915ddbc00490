# @package _global_
# Expect 50.2 EM and 60.8 F1 after 1 epoch (11 minutes on one CPU core in bfloat16), with the
# en_core_web_lg_300d vectors of docs/results.md.
# This is the row "Coattention / Affine" of Hong, Hou and Zhao, who report 8.59 EM and 11.51 F1.
defaults:
  - coatt_lstm
  - override /decoder: affine
