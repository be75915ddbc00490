# @package _global_
# Published: 67.6 EM, 76.8 F1. Wang and Jiang (2016), "Boundary + search, ensemble of 5", dev set.
# This is one member. Train five, then multiply them:
#   python train.py -m experiment=match_lstm_ensemble seed=0,1,2,3,4 run_dir=runs/ensemble
#   qa evaluate runs/ensemble/seed*
defaults:
  - match_lstm_boundary
