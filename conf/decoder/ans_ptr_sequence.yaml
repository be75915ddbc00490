# Wang and Jiang's sequence Answer Pointer, which points at each token of the answer in turn.
# https://arxiv.org/abs/1608.07905
name: ans_ptr_sequence
