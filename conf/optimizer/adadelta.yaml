name: adadelta
lr: 1.0
