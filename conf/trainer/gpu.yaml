accelerator: cuda
precision: auto
