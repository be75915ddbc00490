# A baseline without attention. The question LSTM's final states initialise the context LSTM.
name: lstm
