# The papers' tables, in their order, by preset.
Wang and Jiang:
  match_lstm_sequence: {row: "Sequence", exact_match: 54.4, f1: 68.2}
  match_lstm_boundary_greedy: {row: "Boundary", exact_match: 61.1, f1: 71.2}
  match_lstm_boundary: {row: "Boundary + search", exact_match: 63.0, f1: 72.7}
  match_lstm_boundary_300: {row: "Boundary + search, l = 300", exact_match: 63.1, f1: 72.7}
  match_lstm_boundary_b: {row: "Boundary + search + b", exact_match: 63.4, f1: 73.0}
  match_lstm_bi_ans_ptr: {row: "Bi-Ans-Ptr + search + b", exact_match: 64.1, f1: 73.9}
  match_lstm_ensemble: {row: "Boundary + search, ensemble of 5", exact_match: 67.6, f1: 76.8}
Hong, Hou and Zhao:
  coatt_hmn: {row: "Coattention / HMN", exact_match: null, f1: null}
  coatt_affine: {row: "Coattention / Affine", exact_match: 8.59, f1: 11.51}
  lstm_lstm: {row: "LSTM / LSTM", exact_match: 21.09, f1: 30.06}
  coatt_lstm: {row: "Coattention / LSTM", exact_match: 35.16, f1: 46.80}
  match_lstm_ans_ptr: {row: "Match-LSTM / Ans-Ptr", exact_match: 27.34, f1: 39.65}
  coatt_lstm_tuned: {row: "Coattention / LSTM, tuned", exact_match: 48.44, f1: 59.57}
  coatt_ans_ptr: {row: "Coattention / Ans-Ptr, tuned", exact_match: 57.56, f1: 68.92}
The readers that came next:
  bidaf: {row: "BiDAF", exact_match: 67.7, f1: 77.3}
  drqa: {row: "DrQA", exact_match: 69.5, f1: 78.8}
  r_net: {row: "R-Net", exact_match: 71.1, f1: 79.5}
  qanet: {row: "QANet", exact_match: 73.6, f1: 82.7}
