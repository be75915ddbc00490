# @package _global_
# `fast`, taught to rule out a wrong paragraph, for answering from documents.
defaults:
  - fast

no_answer: true
answer_bias: 3.0 # it abstains where no answer is 20 times as probable as its best one
data:
  distractors: 1
  batch_size: 64
  max_tokens: 25600
trainer:
  max_epochs: 2
  max_steps: 5000 # which keeps it within four times the time of `fast`
