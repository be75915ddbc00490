defaults:
  - _self_
  - data: squad
  - embedding: glove_6b_50d
  - encoder: coattention
  - decoder: ans_ptr
  - optimizer: adam
  - search: global
  - trainer: default
  - logger: wandb
  - callbacks: null
  - experiment: null
  - debug: null
  - override hydra/job_logging: disabled
  - override hydra/hydra_logging: disabled

hidden_size: 150 # the papers' l
dropout: 0.2
window: 1000 # tokens encoded at once; a longer context is read in overlapping windows
seed: 0
threads: null # CPU threads; null leaves it to torch
checkpoint_minutes: 3
run_dir: null # null makes a new folder under runs/; with -m, this is the sweep's folder
resume: null # a run folder to continue
init_from: null # a model to fine-tune
plugins: [] # Python files that register parts of your own
experiment_name: ${hydra:runtime.choices.experiment} # for the record

# Beyond the papers, as are the keys of embedding from features on, and of optimizer from warmup on.
extra_layers: 0 # residual BiLSTMs after the encoder
question_start: false # a recurrent decoder starts from a summary of the question
variational_dropout: false # one mask for all of a text's tokens
start_only_epochs: 0 # the first epochs train on the loss of the answer's start alone
no_answer: false # learn to say that the text holds no answer
answer_bias: 0.0 # with no_answer: abstain where no answer leads by this much in log-probability

# Keys that every option of a group shares. The group's files add their own.
data:
  train: null # your own files, in place of the stock ones
  dev: null
  test: null # scored once, at the end
  columns: # the names of your files' fields, where they are not the usual ones
    {question: null, context: null, answer: null, answer_start: null, id: null, title: null, is_impossible: null}
  fraction: 1.0 # of the training questions
  holdout: 0.0 # share of the training articles that picks the checkpoint, in place of dev
  batch_size: 32 # for each device
  max_tokens: 12800 # of context in a batch, which bounds memory
  train_sample: 1000 # training questions that are scored beside the dev set
  distractors: 0 # wrong paragraphs for each question, as unanswerable examples; sets no_answer

embedding:
  path: null # for embedding=file
  member: null # which file of a zip that holds several
  tune: false
  trainable_null: true
  min_count: 1 # a training word seen less often gets no vector
  dropout: 0.0
  features: false # match with the other text, capitals, number shape, term frequency
  characters: 0 # filters of a convolution over each word's spelling
  lr: null # a rate of its own for the tuned vectors

# Add any other argument of the optimizer's with +optimizer.NAME=VALUE.
optimizer:
  betas: [0.9, 0.999]
  weight_decay: 0.0
  clip_norm: 5.0
  warmup: 0.0 # the first share of the steps, in which the rate rises from zero
  schedule: null # linear or cosine fall to zero; plateau lowers the rate when the F1 stalls
  decay: 0.0 # the last share of the steps, in which it falls; with a schedule, 0 is all after warmup
  patience: 0 # plateau: evaluations without a better F1 that are let pass
  factor: 0.5 # plateau: what the rate is then multiplied by
  average: 0.0 # score and save a moving average of the weights, which decays by this each step

# Arguments of Lightning's Trainer. Add any other with +trainer.NAME=VALUE.
trainer:
  accelerator: auto
  devices: 1
  num_nodes: 1
  precision: 32-true # auto is bf16-mixed on a GPU that has it, otherwise 32-true
  max_epochs: 10
  max_steps: null
  max_time: null # DD:HH:MM:SS
  val_check_interval: 1.0 # a share of an epoch, or a number of steps
  log_every_n_steps: 50

hydra:
  # The program makes its own run folder, and never reuses one.
  output_subdir: null
  run:
    dir: . # any other value serves as run_dir
  sweep:
    dir: "" # likewise
    subdir: . # names each job's folder by what differs
  job:
    name: qa-train
    chdir: false
  help:
    header: "Train a reader. Example: qa-train encoder=match_lstm decoder=ans_ptr dropout=0.4\n"
