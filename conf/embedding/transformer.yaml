# A pretrained transformer. It needs the extra `transformers`.
name: transformer
model: ??? # NAME or NAME@REVISION on the Hugging Face hub, or a folder. You must set it.
tune: true # If false, the transformer is frozen.
lr: 5.0e-5 # The transformer's learning rate. With null, it trains at optimizer.lr.
dropout: 0.1 # The dropout inside the transformer.
max_pieces: 384 # The most subwords in one input. A longer context is read in overlapping windows.
