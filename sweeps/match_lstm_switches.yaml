# The attention's bias b^p, and the bidirectional preprocessing that the paper calls "b".
name: match_lstm_switches
project: qa-lightning
program: train.py
method: grid
metric:
  name: dev/f1
  goal: maximize
parameters:
  encoder:
    value: match_lstm
  encoder.attention_bias:
    values: [true, false]
  encoder.bidirectional:
    values: [false, true]
  seed:
    values: [0, 1, 2]
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - ${args_no_hyphens}
