name: adamax
lr: 2.0e-3
