# Finds the most probable span that begins at one of the most probable starts.
name: beam
width: 5 # The number of starts that are considered.
max_tokens: 15 # The longest answer, in tokens.
