# Wang and Jiang's Match-LSTM encoder. https://arxiv.org/abs/1608.07905
name: match_lstm
bidirectional: false # If true, the preprocessing LSTM is bidirectional (the paper's "b").
attention_bias: true # If false, the attention leaves out its bias vector b^p.
