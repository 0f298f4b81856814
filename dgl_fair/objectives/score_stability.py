"""Keep the scores themselves the same in NIFTY's views, which its own objective does not ask."""

from torch import Tensor

from ..nn.network import Network, Output
from .term import Batch, Term

_TINY = 1e-8


class ScoreStability(Term):
    """The sum over the perturbed views of log(1 + mean((l̃ - l)²) ÷ variance(l)), for logits l.

    A prediction flips where the noise outweighs its margin, whatever the scale of the logits. So
    this is a ratio, which a model cannot lower by giving everyone the same score. NIFTY's cosine
    can be met by units that the head does not read.
    """

    selects = True

    def forward(self, network: Network, batch: Batch, output: Output) -> Tensor:
        logits = output.logits - output.logits.mean(3, keepdim=True)
        signal = (logits[0] - logits[0].mean(0)).square().mean(0).sum(1)  # (members,)
        noise = (logits[1:] - logits[0]).square().mean(1).sum(2)  # (views - 1, members)
        return (noise / (signal + _TINY)).log1p().mean(1).sum()
