# Muon trains the weight matrices. AdamW trains the vectors, the embedding tables and the matrices
# with a side under 16, at the same rate and weight decay, and with optimizer.betas.
name: muon
lr: 5.0e-3
weight_decay: 0.1
momentum: 0.9
ns_steps: 4 # The Newton-Schulz iterations that orthogonalise each update.
