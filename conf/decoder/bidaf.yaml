# BiDAF's output layer. The scores are linear, and a further BiLSTM runs before the end is scored.
# https://arxiv.org/abs/1611.01603
name: bidaf
