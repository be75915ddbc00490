hidden_size: 64
dropout: 0.2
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
  holdout: 0.05
  batch_size: 64
  max_tokens: 25600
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
  unrelated: 0.15
  retrieved: 0.35
  informal: 0.25
  excerpts: 0.25
  excerpt_tokens: 48
  weights: null
embedding:
  name: subwords
  tune: false
  trainable_null: true
  min_count: 1
  dropout: 0.08
  path: null
  member: null
  size: 128
  features: true
  soft_match: true
  characters: 32
  lr: null
  model: builtin
encoder:
  name: bidaf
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
  name: muon
  lr: 0.005
  betas:
  - 0.9
  - 0.99
  weight_decay: 0.05
  clip_norm: 5.0
  warmup: 0.005
  decay: 0.7
  average: 0.999
  schedule: null
  patience: 0
  factor: 0.5
  momentum: 0.9
  ns_steps: 4
trainer:
  accelerator: auto
  devices: 1
  num_nodes: 1
  precision: bf16-mixed
  max_epochs: 1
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
experiment_name: builtin
backend: auto
cuda_graphs: false
extra_layers: 0
question_start: true
variational_dropout: true
start_only_epochs: 0
no_answer: false
answer_bias: 0.0
abstain_above: 0.935
loss:
  name: likelihood
callbacks: {}
plugins: []
plugin_hashes: {}
