from itertools import combinations, product

import numpy as np
import pytest

import dgl_fair
from dgl_fair import InputError
from dgl_fair.choices import BACKBONES, METHODS
from dgl_fair.objectives.penalty import PENALTIES
from dgl_fair.options import Options
from tests.helpers import brief

VALUES = {
    "method": [*METHODS], "backbone": [*BACKBONES], "penalty": [*PENALTIES, "none"],
    "layers": [1, 3], "hidden": [1, 9], "fanout": [1, "all"], "batch_size": [3, 40, 5000],
    "dropout": [0, 0.5], "lipschitz": ["self", "all", "none"], "penalty_layers": ["all", "last"],
    "sparsity": [0, 1], "score_stability": [0, 1],
    "penalty_weight": [0, 0.9], "epsilon": [0.01, 5], "stability": [0, 0.6], "adversary": [0, 1],
    "feature_noise": [0, 1], "edge_drop": [0, 1], "max_gap": [None, 0], "min_ratio": [None, 0.8],
    "criterion": ["parity", "opportunity", "odds"], "sensitive_input": [False, True],
    "threshold": [None, 0.7], "positive_rate": [None, 0.1], "standardize": [False, True],
    "calibrate": [False, True], "validation_size": [0, 0.5], "sampler": ["fast", "dgl"],
    "precision": ["float32", "bfloat16"],
}  # fmt: skip


def test_every_pair_of_option_values_trains():
    graph, random = dgl_fair.generate_graph(60, features=3, mean_degree=4), np.random.default_rng(0)
    each = [[(name, value) for value in values] for name, values in VALUES.items()]
    left = {pair for both in combinations(each, 2) for pair in product(*both)}
    left.remove((("threshold", 0.7), ("positive_rate", 0.1)))  # refused by name, below
    while left:
        options = dict(values[random.integers(len(values))] for values in each)
        wanted = dict(min(left, key=str))
        if (options := options | wanted)["threshold"] and options["positive_rate"]:
            options["positive_rate" if wanted.get("threshold") else "threshold"] = None
        assert brief(graph, epochs=1, **options).predict(graph)["score"].is_finite().all(), options
        left -= set(combinations(options.items(), 2))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"hiden": 3}, "Did you mean 'hidden'"),
        ({"hidden": 2.5}, "hidden must be a whole number"),
        ({"batch_size": 10**6}, r"batch_size .* \[1, 32768\]"),
        ({"dropout": 1}, r"dropout .* \[0, 1\)"),
        ({"max_gap": float("nan")}, "max_gap"),
        ({"method": "best"}, "method must be one of fair"),
        ({"fanout": [5, 5, 5]}, "each of the 2 layers"),
        ({"threshold": 0.7, "positive_rate": 0.1}, "threshold or positive_rate"),
    ],
)
def test_bad_options_are_refused_by_name(given, message):
    with pytest.raises(InputError, match=message):
        Options.resolve(**given)


def test_options_override_the_preset():
    options = Options.resolve(method="nifty", penalty="sinkhorn", fanout="10,all")
    assert (options.stability, options.has_penalty, options.fanouts) == (0.6, True, [10, -1])
    assert Options.resolve(min_ratio=0.8).max_gap is None
