# These are the arguments of Lightning's LearningRateMonitor, which logs the learning rate of each
# parameter group.
learning_rate_monitor:
  logging_interval: step
