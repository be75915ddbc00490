# The exact best span.
name: global
max_tokens: 15
