name: lstm
position_bias: false # the fault of Hong et al.'s first runs: a bias for each position
max_context: 1000 # positions that it has weights for
