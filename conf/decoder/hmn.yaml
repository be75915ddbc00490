# Xiong, Zhong and Socher's dynamic pointing decoder, with highway maxout networks.
# https://arxiv.org/abs/1611.01604
name: hmn
iterations: 4 # The start and end are estimated at most this many times.
pool_size: 16 # Each maxout unit takes the largest of this many linear units.
