# The best position at each step, independently.
name: greedy
