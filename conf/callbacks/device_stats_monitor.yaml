# Arguments of Lightning's DeviceStatsMonitor, which logs a GPU's memory.
device_stats_monitor:
  cpu_stats: false # true needs psutil
