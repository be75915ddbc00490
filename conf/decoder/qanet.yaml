# QANet's output layer. The start and end scores are linear in different thirds of the states.
# https://arxiv.org/abs/1804.09541
name: qanet
