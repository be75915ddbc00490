"""A highway layer, after Srivastava, Greff and Schmidhuber (2015)."""

from torch import Tensor, nn

from qa_lightning.model.fast.products import Linear


class Highway(nn.Module):
    """y = t ∘ relu(W_H x + b_H) + (1 − t) ∘ x, with the gate t = sigmoid(W_T x + b_T)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.W_H, self.W_T = Linear(width, width), Linear(width, width)
        nn.init.constant_(self.W_T.bias, -2)  # so that it starts by passing most of x on

    def forward(self, x: Tensor) -> Tensor:
        return x + self.W_T(x).sigmoid() * (self.W_H(x).relu() - x)
