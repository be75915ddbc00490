"""Faster ways to compute the equations: C kernels, oneDNN products and CUDA graphs."""
