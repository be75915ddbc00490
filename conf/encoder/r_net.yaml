# Wang et al.'s gated self-matching network. Its own decoder is ans_ptr, with question_start=true.
# https://aclanthology.org/P17-1018
name: r_net
gate: true # If false, both matching layers leave out the gate on their input.
