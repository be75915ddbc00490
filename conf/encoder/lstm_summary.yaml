# A baseline without attention. The question LSTM's final states are added to the input of the
# context LSTM at every word, by concatenation.
name: lstm_summary
