"""No encoder, for an embedding that has read the question already."""

from qa_lightning.model import Encoder, Encoding, Sequences, register_encoder


@register_encoder("none")
class PassThrough(Encoder):
    capturable = True

    def __init__(self, input_size: int, hidden_size: int, dropout: float) -> None:
        super().__init__()
        self.output_size = self.question_size = input_size

    def forward(self, context: Sequences, question: Sequences) -> Encoding:
        return Encoding(context.states, question.states)
