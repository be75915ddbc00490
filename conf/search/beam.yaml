# The best starts, each with its best ends.
name: beam
width: 5
max_tokens: 15
