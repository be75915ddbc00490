# @package _global_
# Expect 48.7 EM and 62.3 F1 after 4 epochs (69 minutes on one CPU core in bfloat16), with the
# en_core_web_lg_300d vectors of docs/results.md.
# This is the row "Coattention / LSTM, tuned" of Hong, Hou and Zhao, who report 48.44 EM and 59.57
# F1.
defaults:
  - coatt_ans_ptr
  - override /decoder: lstm
  - override /search: greedy
