# A word's vector is the mean of its subwords' rows in a transformer's embedding table.
name: subwords
# The built-in reader carries the table of all-MiniLM-L6-v2. Another model, as NAME or NAME@REVISION
# on the hub or as a folder, needs the extra `transformers` for training.
model: builtin
size: 128 # The table is reduced to this many dimensions.
