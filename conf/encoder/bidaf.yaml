# Seo et al.'s bidirectional attention flow. Its own decoder is bidaf.
# https://arxiv.org/abs/1611.01603
name: bidaf
