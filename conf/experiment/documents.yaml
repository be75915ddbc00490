# @package _global_
# Expect 65.0 EM and 75.1 F1 after 1.9 epochs (15 minutes on one CPU core, in bfloat16), with
# GloVe 6B 50d.
# This is `readers/coattention`, trained also to recognise paragraphs that do not
# contain the answer. Use it to answer from documents.
defaults:
  - /experiment/readers/coattention

no_answer: true
abstain_above: 0.97
data:
  holdout: 0.02
  distractors: 1
  unrelated: 0.15
  batch_size: 64
  max_tokens: 25600
trainer:
  max_epochs: 2
  max_steps: 5000 # This keeps its training time within four times that of `readers/coattention`.
