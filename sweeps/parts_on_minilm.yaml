# Tests whether the papers' encoders and Answer Pointer still help on top of a transformer.
name: parts_on_minilm
project: qa-lightning
program: train.py
method: grid
metric:
  name: dev/f1
  goal: maximize
parameters:
  experiment:
    value: minilm
  data.fraction:
    value: 0.092 # This is about 8,000 questions.
  encoder:
    values: [none, coattention, match_lstm]
  decoder:
    values: [affine, ans_ptr]
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - ${args_no_hyphens}
