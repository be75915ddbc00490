# These are the arguments of Lightning's DeviceStatsMonitor, which logs a GPU's memory use.
device_stats_monitor:
  cpu_stats: false # Setting this to true needs the package psutil.
