# Wang and Jiang's sequence Answer Pointer, which points at each token of the answer in turn.
# https://arxiv.org/abs/1608.07905
name: ans_ptr_sequence
mean_loss: false # If true, an answer's loss is the mean over its steps, as in the authors' code.
