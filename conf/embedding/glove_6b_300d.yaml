# GloVe vectors of 300 dimensions for 400,000 lower-case words, from glove.6B.zip.
name: glove_6b_300d
