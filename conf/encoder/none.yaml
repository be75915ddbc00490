# The embedding's states go straight to the decoder. For embedding=transformer.
name: none
