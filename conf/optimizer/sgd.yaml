name: sgd
lr: 0.1
momentum: 0.9
nesterov: false
