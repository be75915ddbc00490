# Tests separately the three changes that Hong et al. made together: adding the sentinel, adding the
# trainable null, and removing the per-position bias.
name: coattention_switches
project: qa-lightning
program: train.py
method: grid
metric:
  name: dev/f1
  goal: maximize
parameters:
  encoder:
    value: coattention
  encoder.sentinel:
    values: [true, false]
  embedding.trainable_null:
    values: [true, false]
  decoder.position_bias:
    values: [false, true]
  seed:
    values: [0, 1, 2]
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - ${args_no_hyphens}
