name: match_lstm
bidirectional: false # the preprocessing LSTM: the paper's "b"
attention_bias: true # b^p
cuda_graphs: false # see docs/performance.md
