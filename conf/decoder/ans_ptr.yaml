name: ans_ptr
position_bias: false # the fault of Hong et al.'s first runs: a bias for each position
literal_beta: false # feed the pointer's LSTM the logits, as Hong et al. write it
max_context: 1000 # positions that either switch has weights for
