# Word vectors that start at random and are trained with the model.
name: random
size: 50 # The number of dimensions.
tune: true
min_count: 2 # Words seen only once count as unknown, which trains the vector for unknown words.
