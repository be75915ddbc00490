# Tests whether dropout helps, as Hong et al. found.
name: dropout
project: qa-lightning
program: train.py
method: grid
metric:
  name: dev/f1
  goal: maximize
parameters:
  dropout:
    values: [0, 0.2, 0.4]
  seed:
    values: [0, 1, 2]
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - ${args_no_hyphens}
