from qa_lightning.model import LSTM, Encoder, Encoding, masked_softmax, register_encoder


@register_encoder("dot")
class DotAttention(Encoder):
    def __init__(self, input_size: int, hidden_size: int, dropout: float, *, scale: float = 1.0):
        super().__init__()
        self.output_size, self.scale = 2 * hidden_size, scale
        self.lstm = LSTM(2 * input_size, hidden_size, bidirectional=True)

    def forward(self, context, question):
        scores = self.scale * context.states @ question.states.mT
        weights = masked_softmax(scores, question.mask[:, None, :])
        H = self.lstm(context, attended=(weights, question.states))
        return Encoding(H, question.states, weights)
