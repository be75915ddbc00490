# The cross-entropy with a target that spreads some probability over all of the context's tokens.
name: label_smoothing
epsilon: 0.1 # The probability that is spread.
