# GloVe vectors of 50 dimensions for 400,000 lower-case words, from glove.6B.zip.
name: glove_6b_50d
