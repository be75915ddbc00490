# Tests the effect of the attention's bias vector b^p, and of the bidirectional preprocessing LSTM
# that Wang and Jiang mark with "b".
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
