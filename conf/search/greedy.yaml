# Takes the most probable position at each step, independently. If the end comes before the start,
# the two are swapped.
name: greedy
