# @package _global_
# Two batches of training and two of evaluation: does everything run, from files to scores?
defaults:
  - override /logger: csv

trainer:
  fast_dev_run: 2
