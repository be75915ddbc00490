name: coattention
bidirectional: false # the LSTM that first reads both texts
sentinel: true
