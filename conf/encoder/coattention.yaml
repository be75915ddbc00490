# Xiong, Zhong and Socher's coattention encoder. https://arxiv.org/abs/1611.01604
name: coattention
bidirectional: false # If true, the LSTM that first reads both texts is bidirectional.
sentinel: true # Appends a learned vector to each text, so that a word can attend to nothing.
