"""The audit of any model's scores. It needs no model, and our own model's audit is built on it."""

import hashlib
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, Literal

import numpy as np

from .. import __version__
from ..decision.uncertainty import effective_size
from ..encoding.plain import Columns, plain_inputs, plain_names
from ..errors import InputError
from ..graph.features import as_table
from ..graph.graph import Graph
from ..graph.schema import Schema
from ..options import Options
from . import diagnosis, metrics
from .figures import as_keys, brief_figures, group_figures, overall_figures
from .importance import importance
from .metrics import Array, Outcomes
from .one_answer import one_answer
from .privacy import Privacy
from .report import Report
from .verdict import ONE_CLASS, overruled, verdict

_BUDGET = ("max_gap", "min_ratio", "criterion", "intersect", "positive_rate")
_OF_REFERENCES = (
    "auroc",
    "balanced_accuracy",
    "f1",
    "positive_rate",
    "parity_gap",
    "opportunity_gap",
    "odds_gap",
)
#: What only a model of ours can tell, as a report has it for other scores.
_WITHOUT_A_MODEL: dict[str, Any] = {
    "unfairness": None,
    "instability": None,
    "leakage_auroc": None,
    "leakage_accuracy": None,
    "layers": [],
    "certificate": None,
    "drift": None,
    "trained_on": None,
    "forecast": None,
    "finished": True,
}


@dataclass(frozen=True, kw_only=True)
class Answers:
    """What a model said of a graph's targets, and what is known of that model."""

    scores: Array  #: `(targets, classes)`
    predictions: Array
    threshold: float | None
    options: Options  #: the budget and the operating point
    schema: Schema  #: the model's, whose groups must all be measured
    columns: Columns  #: the graph's columns that the model may have read
    trained_scores: dict[str, Any] | None = None  #: their histogram in training
    #: Other models' scores and predictions, by name.
    references: dict[str, tuple[Array, Array]] = field(default_factory=dict)


def audit_scores(
    graph: Graph,
    scores: Any,
    *,
    threshold: float | None = None,
    positive_rate: float | None = None,
    max_gap: float | Literal["auto"] | None = "auto",
    min_ratio: float | None = None,
    criterion: str = "parity",
    intersect: bool = True,
    only: Any = None,
) -> Report:
    """Audit the scores of any model, as `FairNodeClassifier.evaluate` audits ours.

    Args:
        graph: The people, with their groups. Labels, features and edges are used if it has them.
        scores: One for each node in the graph's order, or `(nodes, classes)` of them. Or a frame or
            a file with the ids and a column `score`, such as `predict` gives: then the nodes that
            it names are audited. Higher means positive.
        threshold: The prediction is positive above this score. By default a column `prediction`
            decides, or else 0.5, or the highest of more than two classes' scores.
        positive_rate: Or predict positive for this share of the nodes.
        max_gap: The widest gap between groups, or `None`. `auto` is 0.02 without a `min_ratio`.
        min_ratio: The lowest ratio of groups' rates.
        criterion: Which rates the budget compares: `parity`, `opportunity` or `odds`.
        intersect: Whether the budget is for the sensitive columns' intersection, or for each.
        only: The ids to audit, or a boolean mask of the nodes. By default all that have a score.

    Returns:
        A `Report`, in which what only a model of ours can tell is `None`.
    """
    from .given_scores import read_scores

    if not isinstance(graph, Graph):
        raise InputError(f"Expected a dgl_fair.Graph, not {type(graph).__name__}. See read_graph.")
    if not graph.schema.sensitive:
        raise InputError("An audit needs the groups: name their column with --sensitive.")
    options = Options.resolve(
        **{} if max_gap == "auto" else {"max_gap": max_gap},
        min_ratio=min_ratio,
        criterion=criterion,
        intersect=intersect,
        positive_rate=positive_rate,
    )
    given = read_scores(graph, scores, only)
    predictions, threshold = given.decide(threshold, options.positive_rate)
    graph = given.graph
    answers = Answers(
        scores=given.scores,
        predictions=predictions,
        threshold=threshold,
        options=options,
        schema=graph.schema,
        columns=_fitted_columns(graph),
    )
    return Report(measure(graph, answers, thorough=True))


def measure(graph: Graph, answers: Answers, *, thorough: bool) -> dict[str, Any]:
    """A report's content, as far as the answers alone give it."""
    graph.verify()
    rows, schema = graph.target_rows, graph.schema
    labels, groups = graph.labels[rows], graph.groups[rows]
    outcomes = Outcomes(
        scores=answers.scores,
        predictions=answers.predictions,
        labels=labels,
        groups=np.where(groups < 0, len(schema.groups), groups),
        num_groups=len(schema.groups) + 1,
        clusters=graph.clusters()[rows],
        sample_weights=graph.target_weights,
    )
    privacy, weights = Privacy(outcomes), outcomes.weights
    everyone = privacy.overall()
    calibration = metrics.calibration(everyone)
    collapsed = one_answer(everyone, answers.options, answers.trained_scores)
    judged = verdict(privacy, schema, answers.schema, answers.options) | {"one_answer": collapsed}
    return {
        **as_keys(overall_figures(privacy)),
        **_WITHOUT_A_MODEL,
        "nodes": len(rows),
        "effective_nodes": effective_size(weights.sum(), weights @ weights),
        "unlabelled": (labels < 0).sum(),
        "unknown_group": (groups < 0).sum(),
        "one_class": len(np.unique(answers.predictions)) == 1,
        "verdict": overruled(judged, ONE_CLASS) if collapsed else judged,
        "by_group": group_figures(privacy, _group_names(schema)),
        "calibration": calibration,
        "calibration_error": calibration["error"],
        "homophily": diagnosis.homophily(graph),
        "by_degree": diagnosis.by_degree(graph.indptr[rows + 1] - graph.indptr[rows], outcomes),
        **_about_the_columns(graph, answers, thorough),
        "references": _references(outcomes, answers.references),
        "about": _about(graph, answers),
    }


def _fitted_columns(graph: Graph) -> Columns:
    if not graph.schema.features:
        return None
    from ..graph.columns import fit_columns

    rows = np.random.default_rng(0).permutation(graph.target_rows)
    sample = graph.features[rows[: diagnosis.sample_size(graph.features.shape[1])]]
    return fit_columns(as_table(sample, graph.schema.features), center=True)


def _group_names(schema: Schema) -> list[str]:
    """The groups, and then a name that none of them has for the people of unknown group."""
    unknown = "unknown"
    while unknown in schema.groups:
        unknown = f"({unknown})"
    return [*schema.groups, unknown] if schema.sensitive else []


def _about_the_columns(graph: Graph, answers: Answers, thorough: bool) -> dict[str, Any]:
    names = [name for _, name in plain_names(graph, answers.columns)]
    random = np.random.default_rng(answers.options.seed)
    sample = random.permutation(len(answers.scores))[: diagnosis.sample_size(len(names))]
    rows = graph.target_rows[sample]
    inputs = plain_inputs(graph, answers.columns, rows)
    telling = diagnosis.telling_inputs(inputs, names, graph.labels[rows])
    return {
        "proxies": diagnosis.proxies(inputs, names, graph.groups[rows], graph.schema),
        "label_leaks": [row for row in telling if row["auroc"] >= diagnosis.GIVES_AWAY],
        "importance": importance(graph, answers.columns, rows, answers.scores[sample])
        if thorough and (names or graph.links)
        else None,
    }


def _references(outcomes: Outcomes, others: dict[str, tuple[Array, Array]]) -> dict[str, Any]:
    known = outcomes.take(outcomes.labels >= 0)
    if not len(known.labels):
        return {}
    commonest = np.full(len(outcomes.labels), np.bincount(known.labels, known.weights).argmax())
    others = {"constant": (np.ones_like(outcomes.scores), commonest)} | others
    return {
        name: brief_figures(outcomes._replace(scores=scores, predictions=said), _OF_REFERENCES)
        for name, (scores, said) in others.items()
    }


def _about(graph: Graph, answers: Answers) -> dict[str, Any]:
    libraries = ("torch", "numba", "polars", "pot", "scikit-learn")
    return {
        "label": answers.schema.label,
        "classes": graph.schema.classes,
        "sensitive": graph.schema.sensitive,
        "sample_weight": graph.schema.sample_weight,
        "threshold": answers.threshold,
        "model_sha256": None,
        "scores_sha256": hashlib.sha256(answers.scores.tobytes()).hexdigest(),
        "graph_sha256": graph.digest,
        "training_graph_sha256": None,
        "options": {name: getattr(answers.options, name) for name in _BUDGET},
        "notes": graph.notes,
        "versions": {"dgl-fair": __version__} | {name: version(name) for name in libraries},
    }
