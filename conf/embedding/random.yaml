# No pretrained vectors: they start random and are trained.
name: random
size: 50
tune: true
min_count: 2 # so that the null has rare words to learn from
