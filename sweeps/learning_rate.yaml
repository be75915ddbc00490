# Tests whether a learning rate of 1e-4 is better than 1e-3, as Hong et al. found.
# The rates are written as 1.0e-3 because YAML reads 1e-3 as a string.
name: learning_rate
project: qa-lightning
program: train.py
method: grid
metric:
  name: dev/f1
  goal: maximize
parameters:
  optimizer.lr:
    values: [1.0e-3, 1.0e-4]
  seed:
    values: [0, 1, 2]
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - ${args_no_hyphens}
