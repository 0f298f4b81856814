"""The default beside a linear model, with 100 labels: `python -m bench.few_labels`.

The labels are drawn from one half of each graph, and that half's other nodes are scored.
"""

import warnings
from dataclasses import replace
from functools import cache, partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

import dgl_fair
from dgl_fair.experiments.dfgnn import named_graph
from dgl_fair.experiments.runs import in_parallel

LABELS_A_CLASS, DRAWS = 50, 8


@cache
def half(name):
    return named_graph(name).split()[0]


def linear_scores(inputs, graph, labelled):
    """A strongly regularised logistic regression, on inputs with equal means in both groups."""
    x = scale(inputs.astype(float)).clip(-3, 3)
    apart = x[graph.groups == 1].mean(0) - x[graph.groups == 0].mean(0)
    direction = np.linalg.solve(np.cov(x.T) + 1e-3 * np.eye(x.shape[1]), apart)
    x -= np.outer(x @ direction, apart) / (direction @ apart)
    return (
        LogisticRegression(alpha=50).fit(x[labelled], graph.labels[labelled]).decision_function(x)
    )


def run(name, seed):
    """The AUROC of ours and of the linear model, and the gaps at their medians."""
    warnings.simplefilter("ignore", dgl_fair.ModelWarning)
    graph, random = half(name), np.random.default_rng(seed)
    labelled = np.zeros(graph.num_nodes, bool)
    for label in (0, 1):
        rows = np.flatnonzero(graph.labels == label)
        labelled[random.choice(rows, LABELS_A_CLASS, replace=False)] = True
    few = replace(graph, labels=np.where(labelled, graph.labels, np.int32(-1)))
    model = dgl_fair.FairNodeClassifier(seed=seed).fit(few)
    ours = np.diff(np.log(model.predict_proba(few).clip(min=1e-12)))[:, 0]
    linear = linear_scores(model.model.encoding.values(few), graph, labelled)
    scored, found = ~labelled & (graph.labels >= 0), []
    for scores in (ours, linear):
        chosen = scores > np.median(scores)
        rates = [chosen[scored & (graph.groups == group)].mean() for group in (0, 1)]
        found.append((roc_auc_score(graph.labels[scored], scores[scored]), np.ptp(rates)))
    return found


if __name__ == "__main__":
    print("graph", "fair", "linear", sep=" | ")
    for name in ("german", "credit", "bail", "unc28"):
        runs = in_parallel([partial(run, name, seed) for seed in range(DRAWS)], None)
        means = 100 * np.mean(list(runs), axis=0)
        print(name, *(f"{auroc:.1f} ({gap:.1f})" for auroc, gap in means), sep=" | ", flush=True)
