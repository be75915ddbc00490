# A baseline without attention. The question LSTM's final states are concatenated to the vector of
# every context word.
name: lstm_summary
