# Trains on a CUDA GPU, in bfloat16 if the card supports it.
accelerator: cuda
precision: auto
