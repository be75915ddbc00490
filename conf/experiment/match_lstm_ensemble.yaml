# @package _global_
# Expect 66.5 EM and 76.6 F1 after 15 epochs for each member (579 minutes in all on one CPU core in
# bfloat16), with the en_core_web_lg_300d vectors of docs/results.md.
# This is the row "Boundary + search, ensemble of 5" of Wang and Jiang (2016), who report 67.6 EM
# and 76.8 F1 on the dev set.
# The file describes one member. Train five of them, and then evaluate them together:
#   python train.py -m experiment=match_lstm_ensemble seed=0,1,2,3,4 run_dir=runs/ensemble
#   qa evaluate runs/ensemble/seed*
defaults:
  - match_lstm_boundary
