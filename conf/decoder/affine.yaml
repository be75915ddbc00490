# A baseline of Hong, Hou and Zhao. The start and end scores are linear in the encoder's states.
name: affine
position_bias: false # If true, each position has its own bias, as in Hong et al.'s first models.
max_context: 1000 # The number of positions that position_bias has weights for.
