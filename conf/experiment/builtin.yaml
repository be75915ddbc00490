# @package _global_
# Expect 68.0 EM and 78.0 F1 after 5 epochs (75 minutes on one CPU core), as an int8 ONNX export.
# This is the model of `best` on subword vectors, which learns from a teacher and from wrong
# paragraphs. It needs the extras `transformers` and `onnx`.
defaults:
  - best
  - override /embedding: subwords
  - override /loss: distill

dropout: 0.12
abstain_above: 0.8
loss:
  teacher: hf:deepset/tinyroberta-squad2
  int8: true
  wrong_paragraphs: false
data:
  holdout: 0.02
  distractors: 0.25
  unrelated: 0.2
trainer:
  max_epochs: 5
