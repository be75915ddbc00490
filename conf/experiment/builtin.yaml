# @package _global_
# Expect 72.7 EM and 81.7 F1 after 9 epochs (77 minutes on one CPU core), as an int8 ONNX export.
# This is the recipe of the built-in reader: a small BiDAF on subword vectors, which learns from a
# teacher and from wrong paragraphs. It needs the extras `transformers` and `onnx`.
defaults:
  - /experiment/readers/recipe
  - override /embedding: subwords
  - override /encoder: bidaf
  - override /loss: distill
  - override /optimizer: adamw

dropout: 0.17
variational_dropout: true
abstain_above: 0.88
embedding:
  model: sentence-transformers/all-MiniLM-L6-v2
  dropout: 0.08
loss:
  teacher: hf:deepset/tinyroberta-squad2
  int8: true
  wrong_paragraphs: false
data:
  batch_size: 64
  max_tokens: 25600
  holdout: 0.02
  distractors: 0.25
  unrelated: 0.2
optimizer:
  lr: 5.0e-3
  weight_decay: 0.02
  warmup: 0.005
  average: 0.999
trainer:
  max_epochs: 9
