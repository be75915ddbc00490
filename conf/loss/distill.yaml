# Learns from a teacher's distributions over the start and the end, beside the gold answer.
name: distill
teacher: ??? # A run folder, a model file or hf:NAME, or a list of them as an ensemble.
temperature: 2.0 # A higher one flattens both models' distributions, so that runners-up count more.
weight: 0.5 # The teacher's share of the loss. The gold answer has the rest.
