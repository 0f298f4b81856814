"""From embeddings to calibrated scores and predictions."""

from typing import NamedTuple

from torch import Tensor

from ..nn.network import head_logits


class Decision(NamedTuple):
    """The head that a saved model predicts with: the trained one, calibrated and landed."""

    weight: Tensor  #: `(hidden, classes)`
    bias: Tensor  #: `(classes,)`
    offset: Tensor  #: `(classes,)`: the operating point, added to the logits before choosing

    def logits(self, embedding: Tensor) -> Tensor:
        return head_logits(embedding, self.weight, self.bias)

    def choose(self, logits: Tensor) -> Tensor:
        return (logits.double() + self.offset).argmax(-1)

    @property
    def threshold(self) -> float:
        """With two classes, the score above which the prediction is positive."""
        return float((self.offset[0] - self.offset[1]).sigmoid())
