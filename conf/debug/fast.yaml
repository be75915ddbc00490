# @package _global_
# Runs two training batches and two evaluation batches, to check that the whole pipeline works.
defaults:
  - override /logger: csv

trainer:
  fast_dev_run: 2
