# Yu et al.'s encoder of convolutions and self-attention. Its own decoder is qanet.
# https://arxiv.org/abs/1804.09541
name: qanet
heads: 8 # The number of attention heads. Each has hidden_size / heads features, rounded up.
blocks: 7 # The number of blocks in the model encoder, which is applied three times.
output_norm: true # If true, a layer norm follows each stack of blocks. The paper describes none.
