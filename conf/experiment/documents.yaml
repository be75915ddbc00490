# @package _global_
# Expect 67.1 EM and 77.0 F1 after 2 epochs (15 minutes on one CPU core, in bfloat16), with
# GloVe 6B 50d.
# This is `fast`, trained also to recognise paragraphs that do not contain the answer. Use it to
# answer from documents.
defaults:
  - fast

dropout: 0.05
no_answer: true
abstain_above: 0.92
data:
  holdout: 0.05
  distractors: 0.5
  unrelated: 0.15
  retrieved: 0.35
  informal: 0.25
  excerpts: 0.4
trainer:
  max_epochs: 2
