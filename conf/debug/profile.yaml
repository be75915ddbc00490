# @package _global_
# Where the time of 20 steps goes, in the run folder's fit-profile.txt.
defaults:
  - override /logger: csv

trainer:
  fast_dev_run: 20
  profiler: simple # or advanced, by function, or pytorch, by operator
