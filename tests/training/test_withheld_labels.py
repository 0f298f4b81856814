"""A label outside training and validation changes nothing in the model."""

from dataclasses import replace

import numpy as np
import pytest

from dgl_fair.choices import CRITERIA, METHODS
from dgl_fair.graph.schema import TEST, TRAIN, VALIDATION
from tests.helpers import brief

WITHHELD = np.arange(600) % 5 >= 3


def with_roles(role, validation=VALIDATION):
    roles = np.array([TRAIN, TRAIN, validation, role, role], np.int32)[np.arange(600) % 5]
    return lambda graph: replace(graph, roles=roles)


SPLITS = {
    "no role": with_roles(-1),
    "test role": with_roles(TEST),
    "test role, no validation": with_roles(TEST, validation=TRAIN),
    "only": lambda graph: graph.only(np.flatnonzero(~WITHHELD)),
    **{
        kind: lambda graph, kind=kind: with_roles(TEST)(graph).split(kind=kind)[0]
        for kind in ("inductive", "attached", "transductive")
    },
}


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("criterion", CRITERIA)
def test_flipping_them_changes_no_weight_input_or_forecast(small, split, criterion):
    flipped = replace(small, labels=np.where(WITHHELD, 1 - small.labels, small.labels))
    for method in METHODS:
        options = {"method": method, "criterion": criterion, "max_gap": 0.02, "hidden": 32}
        one, other = (brief(SPLITS[split](g), epochs=1, **options).model for g in (small, flipped))
        assert one.files()[1] == other.files()[1], method
        assert (one.encoding, one.forecast) == (other.encoding, other.forecast), method


def test_flipping_validation_labels_does_change_the_model(small):
    graph = with_roles(TEST)(small)
    flipped = replace(
        graph, labels=np.where(graph.roles == VALIDATION, 1 - graph.labels, graph.labels)
    )
    assert brief(graph).model.files()[1] != brief(flipped).model.files()[1]
