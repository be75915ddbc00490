# Trains on a CUDA GPU if there is one, and otherwise on the CPU.
accelerator: auto
