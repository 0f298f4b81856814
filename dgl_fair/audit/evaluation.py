"""The audit of a model of ours: that of its scores, and what its insides and its past add."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ..errors import InputError
from ..graph.graph import Graph
from ..graph.schema import FEWEST_PEOPLE, Schema
from ..model.inputs import Surroundings
from ..model.model import Model
from . import leakage
from .certificates import CERTIFIABLE, certify
from .drift import drift, trained_on
from .metrics import Array
from .privacy import each_once, with_weight
from .references import reference_answers
from .report import Report
from .scores import Answers, measure
from .stability import instability, unfairness
from .verdict import BREACHES, UNLIKE, overruled

_MOST_PROBED = 10_000  # nodes


def evaluate(model: Model, graph: Graph, *, thorough: bool, training: Graph | None) -> Report:
    """The report on a model at a graph's targets. See `FairNodeClassifier.evaluate`."""
    _check_sensitive(graph.schema, model.schema)
    graph = with_weight(each_once(graph)).aligned(replace(model.schema, groups=graph.schema.groups))
    given, rows, columns = model.surroundings(graph), graph.target_rows, model.encoding.columns
    sample = np.random.default_rng(model.options.seed).permutation(len(rows))[:_MOST_PROBED]
    logits, layers = _logits_and_layers(model, given, sample)
    scores, predictions = model.decide(logits)
    labelled = (graph.labels[rows] >= 0).any()
    answers = Answers(
        scores=scores,
        predictions=predictions,
        threshold=model.decision.threshold if scores.shape[1] == 2 else None,
        options=model.options,
        schema=model.schema,
        columns=columns,
        trained_scores=model.profile["scores"],
        references=reference_answers(model, graph, training) if training and labelled else {},
    )
    content, (stored, _) = measure(graph, answers, thorough=thorough), model.files()
    content["about"] |= {
        "model_sha256": stored["sha256"],
        "training_graph_sha256": model.profile["sha256"],
        "options": stored["options"],
    }
    content |= {
        "drift": drift(model.profile, graph, columns, scores),
        "trained_on": trained_on(model.profile, graph, columns),
        "forecast": model.forecast,
        "finished": model.finished,
    }
    if content["drift"]["broken"] and content["verdict"]["status"] not in BREACHES:
        content["verdict"] = overruled(content["verdict"], UNLIKE)
    if len(rows) < FEWEST_PEOPLE:
        return Report(content)
    groups = graph.groups[rows[sample]]
    content["leakage_auroc"], content["leakage_accuracy"] = leakage.probe(
        layers["embedding"], groups
    )
    content["unfairness"] = unfairness(model, given, predictions, graph.target_weights)
    content["instability"] = instability(model, given, predictions, graph.target_weights)
    if thorough:
        content["layers"] = [_layer(name, points, groups) for name, points in layers.items()]
        if model.options.backbone in CERTIFIABLE:
            content["certificate"] = certify(model, given.blocks, logits).summary()
    return Report(content)


def _check_sensitive(audited: Schema, trained: Schema) -> None:
    """A graph may have other sensitive columns than the model, but not just fewer."""
    if set(audited.sensitive) < set(trained.sensitive):
        lacking = [name for name in trained.sensitive if name not in audited.sensitive]
        raise InputError(
            f"An audit needs the model's sensitive column {lacking[0]!r}, which these nodes lack. "
            "Add it under that name. Scoring with predict needs no such column."
        )


def _logits_and_layers(
    model: Model, given: Surroundings, sample: Array
) -> tuple[torch.Tensor, dict[str, Array]]:
    """Every target's logits, and each layer's representation of the sampled ones.

    Only those are erased. Large temporaries between the kept logits would fragment the heap.
    """
    logits, layers, start = [], dict[str, Array](), 0
    for output in model.outputs(given):
        logits.append(model.decision.logits(output.embedding[0].cpu()))
        here = (start <= sample) & (sample < start + len(logits[-1]))
        inner = {f"layer {n}": z for n, z in enumerate(output.representations[:-1], 1)}
        for name, z in (inner | {"embedding": output.embedding}).items():
            if name not in layers:
                layers[name] = np.empty((len(sample), z.shape[2]), np.float32)
            layers[name][here] = z[0].cpu().numpy()[sample[here] - start]
        start += len(logits[-1])
    layers["embedding"] = model.erased(torch.from_numpy(layers["embedding"])).numpy()
    return torch.cat(logits), layers


def _layer(name: str, points: Array, groups: Array) -> dict[str, Any]:
    between, chance = leakage.distances(points, groups)
    return {
        "layer": name,
        "linear_auroc": leakage.probe(points, groups)[0],
        "nonlinear_auroc": leakage.probe(points, groups, linear=False)[0],
        "wasserstein": between,
        "wasserstein_by_chance": chance,
    }
