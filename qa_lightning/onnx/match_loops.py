"""The Match-LSTM's loop as functions of ONNX, without and with R-Net's gate.

They read `MatchTerms` as `model/fast/in_torch.py` does, with a row for each direction.
"""

OPSET = 17

# From `query` to `attended`.
_ATTEND = """
    two = Constant <value_ints = [2]> ()
    queries = Unsqueeze (query, two)
    compared = Add (keys, queries)
    G = Tanh (compared)
    e = MatMul (G, w)
    masked = Add (e, padding)
    alpha = Softmax <axis = 2> (masked)
    attended = MatMul (alpha, values)
"""
# From `gates` to the step's outputs.
_LSTM = """
    i, f, g, o = Split <axis = 2> (gates, quarters)
    input_gate = Sigmoid (i)
    forget_gate = Sigmoid (f)
    output_gate = Sigmoid (o)
    candidate = Tanh (g)
    kept = Mul (forget_gate, c)
    added = Mul (input_gate, candidate)
    c_next = Add (kept, added)
    squashed = Tanh (c_next)
    h_next = Mul (output_gate, squashed)
    out = Identity (h_next)
"""
_MATCH = f"""
<domain: "qa", opset_import: ["" : {OPSET}]>
Match (inputs, keys, values, recurrent, w, padding, zeros, widths, quarters) => (H) {{
  h_last, c_last, H = Scan <num_scan_inputs = 1, body = step (h, c, x) => (h_next, c_next, out) {{
    from_h = MatMul (h, recurrent)
    sums = Add (x, from_h)
    own, query = Split <axis = 2> (sums, widths)
    {_ATTEND}
    gates = Add (own, attended)
    {_LSTM}
  }}> (zeros, zeros, inputs)
}}
"""
_GATED_MATCH = f"""
<domain: "qa", opset_import: ["" : {OPSET}]>
GatedMatch (
  inputs, keys, values, recurrent, w, padding, zeros, widths, quarters, of_gated, parts, halves
) => (H) {{
  h_last, c_last, H = Scan <num_scan_inputs = 1, body = step (h, c, x) => (h_next, c_next, out) {{
    step, of_p = Split <axis = 2> (x, parts)
    from_h = MatMul (h, recurrent)
    sums = Add (step, from_h)
    own, query = Split <axis = 2> (sums, widths)
    {_ATTEND}
    both = Add (of_p, attended)
    gate_sum, joined = Split <axis = 2> (both, halves)
    gate = Sigmoid (gate_sum)
    passed = Mul (gate, joined)
    from_x = MatMul (passed, of_gated)
    gates = Add (own, from_x)
    {_LSTM}
  }}> (zeros, zeros, inputs)
}}
"""
FUNCTIONS = (_MATCH, _GATED_MATCH)
