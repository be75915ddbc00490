# A Bayesian search that stops weak runs after 2 and 4 evaluations. It needs a W&B account.
name: bayes
project: qa-lightning
program: train.py
method: bayes
metric:
  name: dev/f1
  goal: maximize
parameters:
  optimizer.lr:
    distribution: log_uniform_values
    min: 1.0e-4
    max: 5.0e-3
  dropout:
    distribution: uniform
    min: 0.0
    max: 0.5
  hidden_size:
    values: [64, 100, 150, 200]
  seed:
    values: [0, 1, 2]
early_terminate:
  type: hyperband
  min_iter: 2
  eta: 2
run_cap: 40
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - ${args_no_hyphens}
