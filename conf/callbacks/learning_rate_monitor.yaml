# Arguments of Lightning's LearningRateMonitor, which logs each optimizer group's rate.
learning_rate_monitor:
  logging_interval: step
