# Wang and Jiang's boundary Answer Pointer, which points at the answer's start and then at its end.
# https://arxiv.org/abs/1608.07905
name: ans_ptr
position_bias: false # If true, each position has its own bias, as in Hong et al.'s first models.
literal_beta: false # If true, the pointer's LSTM reads the logits, as Hong et al. write it.
max_context: 1000 # The number of positions that the two options above have weights for.
