# A word's vector is the mean of its subwords' rows in a transformer's embedding table. Training
# needs the extra `transformers`, and the trained model does not.
name: subwords
model: sentence-transformers/all-MiniLM-L6-v2 # NAME or NAME@REVISION on the hub, or a folder.
size: 128 # The table is reduced to this many dimensions.
