# A baseline of Hong, Hou and Zhao. It is like affine, but another LSTM reads the encoder's states
# before the end is scored.
name: lstm
position_bias: false # If true, each position has its own bias, as in Hong et al.'s first models.
max_context: 1000 # The number of positions that position_bias has weights for.
