hidden_size: 4
dropout: 0.1
window: 1000
seed: 0
threads: null
checkpoint_minutes: 3.0
run_dir: run
resume: null
init_from: null
data:
  name: demo
  train: null
  dev: null
  test: null
  fraction: 0.2
  holdout: 0.0
  batch_size: 32
  max_tokens: 12800
  train_sample: 8
  columns:
    question: null
    context: null
    answer: null
    answer_start: null
    id: null
    title: null
    is_impossible: null
  distractors: 0
embedding:
  name: random
  tune: true
  trainable_null: true
  min_count: 2
  dropout: 0.0
  path: null
  member: null
  size: 6
  features: false
  characters: 0
  lr: null
encoder:
  name: match_lstm
  bidirectional: false
  attention_bias: true
  cuda_graphs: false
decoder:
  name: ans_ptr
  position_bias: false
  literal_beta: false
  max_context: 1000
search:
  name: global
  max_tokens: 15
  width: 5
optimizer:
  name: adam
  lr: 0.03
  betas:
  - 0.9
  - 0.999
  weight_decay: 0.0
  clip_norm: 5.0
  warmup: 0.0
  decay: 0.0
  average: 0.0
  schedule: null
  patience: 0
  factor: 0.5
trainer:
  accelerator: cpu
  devices: 1
  num_nodes: 1
  precision: 32-true
  max_epochs: 2
  max_steps: null
  max_time: null
  val_check_interval: 1.0
  log_every_n_steps: 50
logger:
  name: csv
  project: qa-lightning
  entity: null
  group: null
  offline: false
  log_model: false
experiment_name: demo
extra_layers: 0
question_start: false
variational_dropout: false
no_answer: false
answer_bias: 0.0
callbacks: {}
plugins: []
