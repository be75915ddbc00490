# GloVe vectors of 300 dimensions for 2.2 million cased words, from glove.840B.300d.zip (2.2 GB).
name: glove_840b_300d
