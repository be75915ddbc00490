# Chen et al.'s Document Reader. Its own decoder is drqa, and it expects embedding.features=true.
# https://arxiv.org/abs/1704.00051
name: drqa
