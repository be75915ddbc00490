"""The two recurrences, LSTM and Match-LSTM: in torch, and compiled for the CPU."""
