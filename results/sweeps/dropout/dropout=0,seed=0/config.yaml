hidden_size: 150
dropout: 0.0
window: 1000
seed: 0
threads: 1
checkpoint_minutes: 3.0
run_dir: null
resume: null
init_from: null
data:
  name: squad
  train: null
  dev: null
  test: null
  fraction: 1.0
  holdout: 0.0
  batch_size: 32
  max_tokens: 12800
  train_sample: 1000
  columns:
    question: null
    context: null
    answer: null
    answer_start: null
    id: null
    title: null
    is_impossible: null
  distractors: 0.0
  unrelated: 0.0
  retrieved: 0.0
  informal: 0.0
  excerpts: 0.0
  excerpt_tokens: 48
  weights: null
embedding:
  name: glove_6b_50d
  tune: false
  trainable_null: true
  min_count: 1
  dropout: 0.0
  path: null
  member: null
  size: 50
  features: false
  soft_match: false
  characters: 0
  lr: null
encoder:
  name: coattention
  bidirectional: false
  sentinel: true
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
  lr: 0.001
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
  accelerator: auto
  devices: 1
  num_nodes: 1
  precision: bf16-mixed
  max_epochs: 10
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
  log_text: false
experiment_name: null
backend: auto
cuda_graphs: false
extra_layers: 0
question_start: false
variational_dropout: false
start_only_epochs: 0
no_answer: false
answer_bias: 0.0
abstain_above: null
loss:
  name: likelihood
callbacks: {}
plugins: []
plugin_hashes: {}
