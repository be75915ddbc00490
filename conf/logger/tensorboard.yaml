# Curves in the run folder, under tensorboard/. metrics.csv is written too.
name: tensorboard
