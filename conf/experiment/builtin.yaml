# @package _global_
# Expect 74.2 EM and 82.7 F1 after 12 epochs (133 minutes on one or two CPU cores in bfloat16), as
# an int8 ONNX export.
# This is the recipe of the built-in reader: a small BiDAF on subword vectors, which learns from a
# teacher and from wrong paragraphs. It needs the extras `transformers` and `onnx`.
defaults:
  - /experiment/readers/recipe
  - override /embedding: subwords
  - override /encoder: bidaf
  - override /loss: distill
  - override /optimizer: muon

dropout: 0.2
variational_dropout: true
abstain_above: 0.935
embedding:
  soft_match: true
  dropout: 0.08
loss:
  teacher: hf:deepset/tinyroberta-squad2
  int8: true
  wrong_paragraphs: false
data:
  batch_size: 64
  max_tokens: 25600
  holdout: 0.05
  distractors: 0.25
  unrelated: 0.15
  retrieved: 0.35
  informal: 0.25
  excerpts: 0.25
optimizer:
  weight_decay: 0.05
  betas: [0.9, 0.99]
  warmup: 0.005
  decay: 0.7
  average: 0.999
trainer:
  max_epochs: 12
