# Passes the embedding's states straight to the decoder. Use it with embedding=transformer.
name: none
