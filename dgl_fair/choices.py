"""The methods, backbones and criteria that options can name.

Nothing here imports torch, so that `--help` is instant.
"""

from typing import Any, NamedTuple

_NO_FAIRNESS = {"penalty": "none", "max_gap": None}
#: The papers train one network, so their methods do not cross-fit.
_ONE_NETWORK = {"validation_size": 0.2}
#: A method is a preset of options.
METHODS: dict[str, dict[str, Any]] = {
    "fair": {},
    "plain": _NO_FAIRNESS | {"lipschitz": "none"},
    "dfgnn": _ONE_NETWORK
    | {
        "backbone": "mean",
        "first_hop": "sampled",
        "lipschitz": "none",
        "penalty_weight": 0.9,
        "epsilon": 0.1,
        "sparsity": 0.0,
        "erase": False,
        "max_gap": None,
    },
    "nifty": _ONE_NETWORK
    | _NO_FAIRNESS
    | {"stability": 0.6, "score_stability": 0.0, "feature_noise": 0.1, "sensitive_input": True},
    "fairgnn": _ONE_NETWORK
    | _NO_FAIRNESS
    | {"backbone": "gcn", "lipschitz": "none", "adversary": 0.1},
    "robustgcn": _ONE_NETWORK | _NO_FAIRNESS | {"backbone": "gaussian", "lipschitz": "none"},
}


class Backbone(NamedTuple):
    """What the rest of the package must know about a network in `nn/backbones.py`."""

    certifiable: bool = False  #: whether `audit/certificates.py` can bound it
    draws_random_numbers: bool = False  #: within a step, which a CUDA graph could not replay
    divisible: bool = True  #: into members, for cross-fitting
    #: Whether its first layer starts with one `mix` of inputs that training leaves alone.
    mixes_fixed_inputs: bool = True
    concatenates: bool = False  #: whether that mix has the node and its neighbours side by side


BACKBONES = {
    "sage": Backbone(certifiable=True, concatenates=True),
    "gin": Backbone(certifiable=True),
    "gcn": Backbone(certifiable=True),
    "jk": Backbone(),
    # Its discriminator mixes all the units, and it shuffles the inputs.
    "infomax": Backbone(draws_random_numbers=True, divisible=False, mixes_fixed_inputs=False),
    "mlp": Backbone(certifiable=True),
    "mean": Backbone(certifiable=True),
    "gaussian": Backbone(draws_random_numbers=True, mixes_fixed_inputs=False),
    "gcn_prelu": Backbone(),
    # Their statistics would carry a member's left-out seeds into its gradient.
    "sage_bn": Backbone(divisible=False, concatenates=True),
    "gin_bn": Backbone(divisible=False),
}
#: A backbone of the user's own, which is saved as this prefix and its name.
CUSTOM = "custom:"
CUSTOM_BACKBONE = Backbone(draws_random_numbers=True, mixes_fixed_inputs=False)


def backbone_name(backbone: Any) -> str:
    """A key of `BACKBONES`, or the name of the class or function that makes the user's own."""
    maker = getattr(backbone, "func", backbone)  # of a `partial`
    return maker if isinstance(maker, str) else getattr(maker, "__name__", type(maker).__name__)


class Criterion(NamedTuple):
    """A fairness criterion: the groups must get each class equally often among certain nodes."""

    #: Those nodes: `everyone`, the `members` of the class, or the labelled `others`.
    among: tuple[str, ...]
    meaning: str  #: completes "the gap in ..."


CRITERIA = {
    "parity": Criterion(("everyone",), "how often the groups get a prediction"),
    "opportunity": Criterion(("members",), "how often the groups' true cases are found"),
    "odds": Criterion(
        ("members", "others"),
        "how often the groups' true cases are found and their others are mistaken for one",
    ),
}
