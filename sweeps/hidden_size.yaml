# Tests whether a hidden size of 150 is as good as 300, as Wang and Jiang found.
name: hidden_size
project: qa-lightning
program: train.py
method: grid
metric:
  name: dev/f1
  goal: maximize
parameters:
  hidden_size:
    values: [150, 300]
  seed:
    values: [0, 1, 2]
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - ${args_no_hyphens}
