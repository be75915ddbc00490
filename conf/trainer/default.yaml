# A CUDA GPU if there is one, otherwise the CPU.
accelerator: auto
