# These are the default settings. Override any of them on the command line, as in dropout=0.4.
defaults:
  - _self_
  - data: squad
  - embedding: glove_6b_50d
  - encoder: coattention
  - decoder: ans_ptr
  - loss: likelihood
  - optimizer: adam
  - search: global
  - trainer: default
  - logger: wandb
  - callbacks: null
  - experiment: null
  - debug: null
  - override hydra/job_logging: disabled
  - override hydra/hydra_logging: disabled

hidden_size: 150 # The size of the LSTMs' states, which the papers call l.
dropout: 0.2
window: 1000 # A context with more tokens than this is encoded in overlapping windows.
seed: 0
threads: null # The number of CPU threads. With null, torch chooses.
# What computes the recurrent layers: auto, torch, triton, or plain, which runs the equations as
# the model's file writes them.
backend: auto
cuda_graphs: false # If true, a GPU replays each training step as one CUDA graph.
checkpoint_minutes: 3 # How often last.ckpt is saved.
run_dir: null # The run's folder, or with -m the sweep's. With null, a new one is made under runs/.
resume: null # The folder of a run to continue.
init_from: null # A trained model to fine-tune.
plugins: [] # Python files that register your own embeddings, encoders, decoders or losses.
experiment_name: ${hydra:runtime.choices.experiment} # Records which preset was chosen.

# The keys in this block go beyond the papers. So do the embedding's keys from `features` on, and
# the optimizer's from `warmup` on.
extra_layers: 0 # The number of residual BiLSTM layers after the encoder.
question_start: false # If true, a recurrent decoder starts from a summary of the question.
variational_dropout: false # If true, all tokens of a text share one dropout mask.
start_only_epochs: 0 # This many first epochs train on the loss of the answer's start alone.
no_answer: false # If true, the model learns to abstain when the context contains no answer.
answer_bias: 0.0 # Such a model abstains if log P(no answer) - log P(best span) is above this.
abstain_above: null # If this is set, such a model abstains if P(no answer) is above it instead.

# The blocks below hold the keys that all options of a group share. Each option's file adds its own.
data:
  train: null # Your own training file or a list of them, in place of the built-in data set.
  weights: null # For each training file, how many times an epoch uses each of its questions.
  dev: null # Your own dev file.
  test: null # A file or a list of files that are scored once, at the end of training.
  columns: # The names of the fields in your files, if they are not the usual ones.
    {question: null, context: null, answer: null, answer_start: null, id: null, title: null, is_impossible: null}
  fraction: 1.0 # The fraction of the training questions to use.
  holdout: 0.0 # This fraction of the training data, in place of dev, selects the best checkpoint.
  batch_size: 32 # The most questions in a batch, on each device.
  max_tokens: 12800 # The most context tokens in a batch, which limits memory use.
  train_sample: 1000 # This many training questions are scored at each evaluation.
  # Each question is also paired with this many paragraphs that do not contain its answer, as
  # unanswerable examples. With 0.25, each epoch pairs a quarter of the questions with one. Any
  # number above 0 turns no_answer on.
  distractors: 0
  unrelated: 0.0 # This fraction of those paragraphs is drawn at random from other articles.
  retrieved: 0.0 # This fraction of them is among a search's best hits in other articles.
  informal: 0.0 # This fraction of the questions is read in lower case, without a question mark.
  # During this first fraction of the steps, each context is cut to excerpt_tokens around its answer.
  excerpts: 0.0
  excerpt_tokens: 48

embedding:
  path: null # The vector file, for embedding=file.
  member: null # The file to read from a zip that holds several.
  tune: false # If true, the word vectors are trained too.
  trainable_null: true # Learns a vector for unknown words, which is also appended to each text.
  min_count: 1 # A training word that occurs less often than this counts as unknown.
  dropout: 0.0
  # If true, each token gets features for whether it occurs in the other text, its capitalisation,
  # its shape as a number, and its frequency.
  features: false
  soft_match: false # If true, each token gets its highest cosine with a word of the other text.
  characters: 0 # The number of filters in a convolution over each word's characters.
  lr: null # The learning rate of tuned vectors. With null, they train at optimizer.lr.

# You can add any other argument of the optimizer with +optimizer.NAME=VALUE.
optimizer:
  betas: [0.9, 0.999]
  weight_decay: 0.0
  clip_norm: 5.0 # The gradient's norm is clipped to this value.
  warmup: 0.0 # The learning rate rises from zero during this fraction of the steps.
  # With linear or cosine, the rate falls to zero. With plateau, it drops when F1 stops improving.
  schedule: null
  # The rate falls during this last fraction of the steps. With 0 and a linear or cosine schedule,
  # it falls during all steps after the warm-up.
  decay: 0.0
  patience: 0 # With plateau, this many evaluations without a better F1 are tolerated.
  factor: 0.5 # With plateau, the rate is then multiplied by this.
  # If this is above 0, a moving average of the weights with this decay is evaluated and saved.
  average: 0.0

# These are arguments of Lightning's Trainer. You can add any other with +trainer.NAME=VALUE.
trainer:
  accelerator: auto
  devices: 1
  num_nodes: 1
  precision: 32-true # auto means bf16-mixed on a GPU that supports it, and 32-true otherwise.
  max_epochs: 10
  max_steps: null
  max_time: null # A time limit, written as DD:HH:MM:SS.
  val_check_interval: 1.0 # How often to evaluate: a fraction of an epoch, or a number of steps.
  log_every_n_steps: 50

hydra:
  # Hydra writes no files, because the program makes its own run folder and never reuses one.
  output_subdir: null
  run:
    dir: . # Any other value is used as run_dir.
  sweep:
    dir: "" # Any other value is used as the sweep's run_dir.
    subdir: . # With this value, each job's folder is named after the settings that vary.
  job:
    name: qa-train
    chdir: false
  help:
    header: "Train a reader. Example: qa-train encoder=match_lstm decoder=ans_ptr dropout=0.4\n"
