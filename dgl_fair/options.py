"""Every training option, defined once: each is both a keyword and a flag."""

import inspect
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, Concatenate

from .choices import BACKBONES, CRITERIA, CUSTOM, CUSTOM_BACKBONE, METHODS, Backbone, backbone_name
from .errors import InputError, suggest

_PENALTIES = ("sinkhorn", "mean", "wasserstein", "none")


def _option(default: Any, kind: Any, help: str, limits: str = "") -> Any:
    """`kind` is a type or the choices, and `limits` an interval such as `[0, 1)`."""
    return field(default=default, metadata={"kind": kind, "help": help, "limits": limits})


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of a `FairNodeClassifier`, checked and with the method's preset filled in."""

    method: str = _option("fair", tuple(METHODS), "A preset, which the other options override.")
    backbone: Any = _option(
        "sage", tuple(BACKBONES), "The kind of network; in Python, also your own class."
    )
    layers: int = _option(2, int, "Layers, and so hops.", "[1, 16]")
    hidden: int = _option(128, int, "Units in each layer.", "[1, 8192]")
    fanout: Any = _option(25, None, "Neighbours to sample: a number, one a layer (25,10), or all.")
    first_hop: str = _option(
        "auto",
        ("auto", "exact", "sampled"),
        "Whether the first layer sums all neighbours once, or samples them in each step.",
    )
    batch_size: int = _option(512, int, "Seed nodes in each step.", "[1, 32768]")
    learning_rate: float = _option(
        0.005, float, "Adam's step size, around which cross-fitting has a schedule.", "(0, inf)"
    )
    weight_decay: float = _option(3e-3, float, "Adam's L2 penalty.", "[0, inf)")
    dropout: float = _option(
        0.0, float, "The fraction of units dropped after each layer.", "[0, 1)"
    )
    lipschitz: str = _option(
        "self", ("self", "all", "none"), "Which weights are divided by their spectral norm."
    )
    penalty: str = _option(
        "sinkhorn", _PENALTIES, "What pulls the groups' representations together."
    )
    penalty_layers: str = _option("all", ("all", "last"), "Where the penalty acts.")
    penalty_weight: float = _option(0.5, float, "λ, the penalty's weight in the loss.", "[0, 1)")
    epsilon: float = _option(
        0.5, float, "Sinkhorn's blur, as a fraction of the mean cost.", "(0, inf)"
    )
    sparsity: float = _option(
        0.0, float, "How hard a penalty also switches off spare units.", "[0, inf)"
    )
    erase: bool = _option(
        True, bool, "Whether a penalty also erases the group's directions from the embedding."
    )
    stability: float = _option(0.0, float, "The weight of NIFTY's objective.", "[0, 1)")
    score_stability: float = _option(
        0.17, float, "How hard stability also holds the scores themselves still.", "[0, inf)"
    )
    feature_noise: float = _option(1.0, float, "NIFTY's chance of perturbing a column.", "[0, 1]")
    edge_drop: float = _option(0.001, float, "NIFTY's chance of dropping an edge.", "[0, 1]")
    adversary: float = _option(0.0, float, "The weight of FairGNN's adversary.", "[0, inf)")
    max_gap: float | None = _option(
        0.02, float, "The widest gap between groups, or none.", "[0, 1]"
    )
    min_ratio: float | None = _option(
        None, float, "The lowest ratio of groups' rates, in place of the preset's gap.", "(0, 1]"
    )
    criterion: str = _option("parity", tuple(CRITERIA), "Which rates the budget compares.")
    intersect: bool = _option(
        True, bool, "Whether the budget is for the sensitive columns' intersection, or for each."
    )
    sensitive_input: bool = _option(False, bool, "Whether the model sees the sensitive attribute.")
    threshold: float | None = _option(
        None,
        float,
        "Predict positive above this score, not at the best balanced accuracy.",
        "(0, 1)",
    )
    positive_rate: float | None = _option(
        None, float, "Or predict positive for this fraction of the nodes.", "(0, 1)"
    )
    inputs: str = _option(
        "robust",
        ("robust", "plain"),
        "Whether to use ranks, the degree and effects, or the columns alone.",
    )
    standardize: bool = _option(True, bool, "Whether to centre and scale the features.")
    calibrate: bool = _option(True, bool, "Whether to fit the scores to held-out labels.")
    epochs: int | None = _option(
        None, int, "Train exactly this long, instead of stopping automatically.", "[0, inf)"
    )
    check_every: int = _option(
        1, int, "With epochs, how many of them lie between checks of the model.", "[1, inf)"
    )
    validation_size: float | None = _option(
        None, float, "The fraction of the nodes to hold out, in place of cross-fitting.", "[0, 1)"
    )
    sampler: Any = _option(
        "fast", ("fast", "dgl"), "Our sampler or DGL's; in Python, any DGL sampler."
    )
    device: str = _option("auto", ("auto", "cpu", "cuda"), "Where to train.")
    precision: str = _option(
        "float32", ("float32", "bfloat16"), "The type of the inputs in training."
    )
    cuda_graph: bool = _option(False, bool, "Whether to replay each step as one CUDA graph.")
    seed: int = _option(0, int, "Fixes the split, the weights and the samples.", "[0, 4294967295]")

    @classmethod
    def resolve(cls, **given: Any) -> "Options":
        """The method's preset, overridden by the options that are given."""
        names = [option.name for option in fields(cls)]
        for name in given.keys() - names:
            raise InputError(f"There is no option {name!r}. {suggest(name, names)}")
        preset = METHODS.get(given.get("method", "fair"), {})
        if given.get("min_ratio") is not None:
            preset = preset | {"max_gap": None}
        return cls(**preset | given)

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if option.name == "sampler" and hasattr(value, "sample"):
                continue
            if option.name == "backbone" and callable(value):
                self._check_own_backbone()
                continue
            if value is not None or "None" not in str(option.type):
                value = _checked(option.name, value, option.metadata)
                object.__setattr__(self, option.name, value)
        object.__setattr__(self, "fanout", _checked_fanout(self.fanout, self.layers))
        if self.threshold is not None and self.positive_rate is not None:
            raise InputError("Give threshold or positive_rate, not both.")

    def _check_own_backbone(self) -> None:
        name = backbone_name(self.backbone)
        if hasattr(self.backbone, "parameters") and not isinstance(self.backbone, type):
            raise InputError(
                f"Pass the class, as backbone={name}: its number of inputs is known only in fit."
            )
        if self.lipschitz == "all":
            raise InputError(f'lipschitz="all" cannot bound {name}, whose layers are your own.')

    def to_dict(self) -> dict[str, Any]:
        """As JSON would hold them: any sampler object counts as `dgl`, and a class as its name."""
        given = {option.name: getattr(self, option.name) for option in fields(self)}
        if self.has_own_backbone:
            given["backbone"] = CUSTOM + backbone_name(self.backbone)
        return given if isinstance(self.sampler, str) else given | {"sampler": "dgl"}

    def without_fairness(self) -> "Options":
        """The same network and schedule with every fairness term off: the method `plain`."""
        off: dict[str, Any] = {"min_ratio": None, "stability": 0.0, "adversary": 0.0}
        return replace(self, method="plain", **METHODS["plain"], **off)

    @property
    def fanouts(self) -> list[int]:
        """One a layer, with -1 for all."""
        each = self.fanout if isinstance(self.fanout, list) else [self.fanout] * self.layers
        return [0 if self.backbone == "mlp" else -1 if size == "all" else size for size in each]

    @property
    def has_own_backbone(self) -> bool:
        return callable(self.backbone)

    @property
    def backbone_traits(self) -> Backbone:
        return CUSTOM_BACKBONE if self.has_own_backbone else BACKBONES[self.backbone]

    @property
    def device_name(self) -> str:
        """The DGL on PyPI has no CUDA, so DGL's layers go to a GPU only when asked to."""
        return "cpu" if self.has_own_backbone and self.device == "auto" else self.device

    @property
    def has_robust_inputs(self) -> bool:
        return self.inputs == "robust" and self.standardize

    @property
    def has_penalty(self) -> bool:
        return self.penalty != "none" and self.penalty_weight > 0

    @property
    def has_budget(self) -> bool:
        return self.max_gap is not None or self.min_ratio is not None


def describe_options() -> str:
    """The `Args` section of a docstring, with every option, its choices and its default."""
    entries = []
    for option in fields(Options):
        kind, text = option.metadata["kind"], f"{option.name}: {option.metadata['help']}"
        if isinstance(kind, tuple):
            text += f" One of {', '.join(map(repr, kind))}."
        text += f" Default: {option.default!r}."
        entries.append(textwrap.fill(text, 96, initial_indent=" " * 4, subsequent_indent=" " * 8))
    return "\n".join(["Args:", *entries])


def takes_fields_of[**Keywords](
    source: Callable[Keywords, Any],
) -> Callable[[Callable[..., None]], Callable[Concatenate[Any, Keywords], None]]:
    """Give a method that takes `**options` a dataclass's keywords, for `help` and type checkers."""

    def decorate(method: Any) -> Any:
        own, keywords = (inspect.signature(f).parameters.values() for f in (method, source))
        method.__signature__ = inspect.Signature([next(iter(own)), *keywords])
        return method

    return decorate


def _checked(name: str, value: Any, about: Any) -> Any:
    kind, limits = about["kind"], about["limits"]
    if isinstance(kind, tuple) and value not in kind:
        raise InputError(f"{name} must be one of {', '.join(kind)}, not {value!r}.")
    if kind is bool and value not in (True, False):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    if limits:
        low, high = map(float, limits[1:-1].split(","))
        number = isinstance(value, Integral if kind is int else Real) and not isinstance(
            value, bool
        )
        excluded = [end for end, mark in ((low, limits[0]), (high, limits[-1])) if mark in "()"]
        if not number or math.isnan(value) or not low <= value <= high or value in excluded:
            noun = "a whole number" if kind is int else "a number"
            raise InputError(f"{name} must be {noun} in {limits}, not {value!r}.")
    return kind(value) if isinstance(kind, type) else value


def _checked_fanout(fanout: Any, layers: int) -> Any:
    given = fanout.split(",") if isinstance(fanout, str) else fanout
    sizes = [str(size).strip() for size in (given if isinstance(given, Sequence) else [given])]
    sizes = ["all" if size == "-1" else size for size in sizes]
    valid = all(size == "all" or (size.isdecimal() and 0 < int(size) < 2**31) for size in sizes)
    if not valid or len(sizes) not in (1, layers):
        raise InputError(
            f"fanout must be a positive number or all, once or for each of the {layers} layers, "
            f"not {fanout!r}."
        )
    parsed = [size if size == "all" else int(size) for size in sizes]
    return parsed[0] if len(parsed) == 1 else parsed
