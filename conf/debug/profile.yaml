# @package _global_
# Profiles 20 training steps, and writes the timings to fit-profile.txt in the run folder.
defaults:
  - override /logger: csv

trainer:
  fast_dev_run: 20
  profiler: simple # Use advanced to time each function, or pytorch to time each operator.
