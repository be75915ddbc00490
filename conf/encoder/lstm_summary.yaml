name: lstm_summary
