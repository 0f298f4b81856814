"""Gather the evidence about a model on a graph."""

import math
from importlib.metadata import version
from typing import Any

import numpy as np
import torch

from .. import __version__
from ..encoding.profile import drift
from ..graph.graph import Graph
from ..model.inputs import Surroundings
from ..model.model import Model
from . import diagnosis, leakage, metrics
from .certificates import CERTIFIABLE, certify
from .metrics import Array
from .references import references
from .report import Report
from .stability import instability, unfairness
from .verdict import verdict

#: Probes and diagnoses look at no more nodes than this.
SAMPLE = 10_000


def evaluate(model: Model, graph: Graph, *, thorough: bool, training: Graph | None) -> Report:
    graph = graph.aligned(model.schema)
    given, rows = model.surroundings(graph), graph.target_rows
    random = np.random.default_rng(model.options.seed)
    sample = random.permutation(len(rows))[:SAMPLE]
    logits, layers = _run(model, given, sample)
    scores, chosen = model.decide(logits)
    labels, groups = graph.labels[rows], graph.groups[rows]
    columns: dict[str, Any] = {
        "labels": labels,
        "predictions": chosen,
        "groups": groups,
        "num_classes": scores.shape[1],
        "num_groups": len(graph.schema.groups),
    }
    counts = metrics.tally(**columns)
    present = np.append(counts[:-1].any((1, 2)), True)
    counts, names = counts[present], np.array(graph.schema.groups)[present[:-1]]
    draws = metrics.resample(counts, random)
    leaked, read = leakage.probe(layers["embedding"], groups[sample])
    calibration = metrics.calibration(labels=labels, scores=scores)
    inputs = model.encoding.values(graph, rows[sample])
    report = {
        "auroc": metrics.auroc(labels=labels, scores=scores),
        **metrics.figures(counts),
        "unfairness": unfairness(model, given, chosen),
        "instability": instability(model, given, chosen, model.options.seed),
        "leakage_auroc": leaked,
        "leakage_accuracy": read,
        "calibration_error": calibration["error"],
        "nodes": len(rows),
        "unlabelled": (labels < 0).sum(),
        "unknown_group": (groups < 0).sum(),
        "one_class": (chosen == chosen[0]).all(),
        "verdict": verdict(counts, model.options),
        "intervals": {name: metrics.interval(v) for name, v in metrics.figures(draws).items()}
        | {"auroc": metrics.auroc_interval(labels=labels, scores=scores, random=random)},
        "by_group": {
            name: _group(counts[place], draws[:, place], labels[groups == g], scores[groups == g])
            for place, (g, name) in enumerate(zip(np.flatnonzero(present), names, strict=False))
        },
        "calibration": calibration,
        "homophily": diagnosis.homophily(graph),
        "by_degree": diagnosis.by_degree(np.diff(graph.indptr)[rows], **columns),
        "proxies": diagnosis.telling_inputs(inputs, model.encoding.names, groups[sample])[:5],
        "label_leaks": [
            row
            for row in diagnosis.telling_inputs(inputs, model.encoding.names, labels[sample])
            if row["auroc"] >= diagnosis.GIVES_AWAY
        ],
        "drift": drift(model.profile, graph, model.encoding, scores),
        "references": references(model, graph, training) if (labels >= 0).any() else {},
        "layers": [],
        "certificate": None,
        "about": _about(model, graph),
    }
    if thorough:
        report["layers"] = [_layer(name, z, groups[sample]) for name, z in layers.items()]
        if model.options.backbone in CERTIFIABLE:
            report["certificate"] = certify(model, given.blocks, logits).summary()
    return Report(_plain(report))


def _run(model: Model, given: Surroundings, sample: Array) -> tuple[torch.Tensor, dict[str, Array]]:
    """Every target's logits, and each layer's representation of the sampled ones."""
    names = [f"layer {number}" for number in range(1, model.options.layers)] + ["embedding"]
    layers = {name: np.empty((len(sample), model.options.hidden), np.float32) for name in names}
    logits, start = [], 0
    for output in model.outputs(given):
        logits.append(model.decision.logits(output.embedding[0].cpu()))
        here = (start <= sample) & (sample < start + len(logits[-1]))
        for name, z in zip(names, [*output.representations[:-1], output.embedding], strict=True):
            layers[name][here] = z[0].cpu().numpy()[sample[here] - start]
        start += len(logits[-1])
    return torch.cat(logits), layers


def _group(counts: Array, draws: Array, labels: Array, scores: Array) -> dict[str, Any]:
    return {
        "nodes": counts.sum(),
        "auroc": metrics.auroc(labels=labels, scores=scores),
        **metrics.accuracy_figures(counts),
        "class_rates": counts.sum(0) / counts.sum(),
        "calibration": metrics.calibration(labels=labels, scores=scores),
        "intervals": {n: metrics.interval(v) for n, v in metrics.accuracy_figures(draws).items()},
    }


def _layer(name: str, points: Array, groups: Array) -> dict[str, Any]:
    between, chance = leakage.distances(points, groups)
    return {
        "layer": name,
        "linear_auroc": leakage.probe(points, groups)[0],
        "nonlinear_auroc": leakage.probe(points, groups, linear=False)[0],
        "wasserstein": between,
        "wasserstein_by_chance": chance,
    }


def _about(model: Model, graph: Graph) -> dict[str, Any]:
    stored, _ = model.files()
    return {
        "label": model.schema.label,
        "classes": model.schema.classes,
        "sensitive": graph.schema.sensitive or model.schema.sensitive,
        "threshold": model.decision.threshold if len(model.schema.classes) == 2 else None,
        "model_sha256": stored["sha256"],
        "graph_sha256": graph.digest,
        "training_graph_sha256": model.profile["sha256"],
        "options": stored["options"],
        "notes": graph.notes,
        "versions": {"dgl-fair": __version__}
        | {name: version(name) for name in ("torch", "numba", "polars", "pot", "scikit-learn")},
    }


def _plain(value: Any) -> Any:
    """As JSON would hold it: what is undefined becomes `None`."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
