# Trains every encoder with every decoder.
name: encoders_by_decoders
project: qa-lightning
program: train.py
method: grid
metric:
  name: dev/f1
  goal: maximize
parameters:
  encoder:
    values: [lstm, lstm_summary, match_lstm, coattention, bidaf, drqa, r_net, qanet]
  decoder:
    values: [ans_ptr, ans_ptr_sequence, bi_ans_ptr, lstm, affine, hmn, bidaf, drqa, qanet]
  seed:
    values: [0, 1, 2]
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - ${args_no_hyphens}
