# A pretrained transformer. It needs the extra `transformers`.
name: transformer
model: ??? # a name on the Hugging Face hub, or a folder
tune: true
lr: 5.0e-5 # its own rate; null takes optimizer.lr
dropout: 0.1 # inside it
max_pieces: 384 # in a row; a longer context is read in overlapping windows
