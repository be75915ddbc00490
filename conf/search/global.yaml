# Finds the most probable of all spans.
name: global
max_tokens: 15 # The longest answer, in tokens.
