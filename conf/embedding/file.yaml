# Your own word vectors. Set embedding.path to a text file, .gz or .zip whose lines have the form
# `word 0.1 0.2 ...`.
name: file
