"""ONNX models: the graph, its export, its file and its runtime."""
