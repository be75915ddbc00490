# Ranks six encoders, each with its own decoder, after one epoch of one recipe. A grid cannot
# pair two keys, so each reader is a preset in conf/experiment/readers/.
name: readers
project: qa-lightning
program: train.py
method: grid
metric:
  name: dev/f1
  goal: maximize
parameters:
  experiment:
    values:
      - readers/coattention
      - readers/match_lstm
      - readers/bidaf
      - readers/drqa
      - readers/r_net
      - readers/qanet
  seed:
    values: [0, 1]
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - ${args_no_hyphens}
