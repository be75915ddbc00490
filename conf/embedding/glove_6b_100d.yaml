# GloVe vectors of 100 dimensions for 400,000 lower-case words, from glove.6B.zip.
name: glove_6b_100d
