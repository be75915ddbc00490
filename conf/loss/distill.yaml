# Learns from a teacher's distributions over the start and the end, beside the gold answer.
name: distill
teacher: ??? # A run folder, a model file or hf:NAME, or a list of them as an ensemble.
temperature: 2.0 # A higher one flattens both models' distributions, so that runners-up count more.
weight: 0.5 # The teacher's share of the loss. The gold answer has the rest.
int8: false # If true, a transformer teaches as an 8-bit ONNX model, which is quicker on a CPU.
wrong_paragraphs: true # If false, the teacher does not read those that data.distractors adds.
