"""The tables of docs/fairness.md: `python -m bench.fairness [FOLDER]`.

Finished runs are kept in the folder, so it can be stopped and run again.
"""

import sys
import warnings
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from fairlearn.metrics import demographic_parity_difference, equal_opportunity_difference
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

import dgl_fair
from bench.trees import fair_trees
from dgl_fair.audit.plots import drawing
from dgl_fair.experiments.dfgnn import named_graph
from dgl_fair.experiments.protocol import DATASETS, paper_split
from dgl_fair.experiments.runs import figures, in_parallel, remembered
from dgl_fair.graph.schema import VALIDATION

GENERATED = {
    "generated": {"seed": 11},
    "four groups": {"seed": 13, "shares": (0.4, 0.3, 0.2, 0.1), "bias": 1.2},
}
PLAIN = {"method": "plain"}
#: A graph, a row's name, and its options. `known` and `split` change the data instead.
CASES = [
    *[
        (graph, name, options)
        for graph in ("credit", "unc28", "bail", "german")
        for name, options in (("plain", PLAIN), ("fair", {}), ("fair trees", {"trees": True}))
    ],
    *[
        (graph, name, options)
        for graph in (*GENERATED, "nba")
        for name, options in (("plain", PLAIN), ("fair", {}))
    ],
    ("credit", "sparsity in place of erasure", {"erase": False, "sparsity": 0.3}),
    ("generated", "equal opportunity", {"criterion": "opportunity"}),
    ("generated", "groups known for a tenth", {"known": 0.1}),
    ("generated", "top 10%", {"positive_rate": 0.1}),
    *[
        (f"paper's {graph}", name, options)
        for graph in DATASETS
        for name, options in {
            "plain": PLAIN | {"sensitive_input": True},
            "fair": {},
            "nifty": {"method": "nifty"},
            "fairgnn": {"method": "fairgnn"},
            "ThresholdOptimizer": PLAIN | {"thresholds": True},
        }.items()
    ],
]


@cache
def graph_named(name):
    return (
        dgl_fair.generate_graph(50_000, **GENERATED[name])
        if name in GENERATED
        else named_graph(name)
    )


def sides(name, seed, split):
    if name.startswith("paper's"):
        return paper_split(name.split()[1])
    return graph_named(name).split(seed=seed, kind=split)


def run(name, seed, *, known=1, split="inductive", thresholds=False, trees=False, **options):
    train, test = sides(name, seed, split)
    if trees:
        return fair_trees(train, test, seed)
    warnings.simplefilter("ignore", dgl_fair.ModelWarning)  # the table shows the forecast
    hidden = np.random.default_rng(seed).random(train.num_nodes) >= known
    train = replace(train, groups=np.where(hidden, np.int32(-1), train.groups))
    model = dgl_fair.FairNodeClassifier(seed=seed, **options).fit(train)
    report = model.evaluate(test, thorough=False)
    found = figures(report) | (group_thresholds(model, train, test, seed) if thresholds else {})
    gap = found[f"{model.options.criterion}_gap"]
    forecast = model.forecast_["interval"][1]
    return found | {"gap": gap, "forecast": forecast, "breached": report.breached}


def group_thresholds(model, train, test, seed):
    """Fairlearn's thresholds for each group, fitted to the validation nodes' plain scores."""
    held = replace(train, targets=np.flatnonzero(train.roles == VALIDATION))
    (x, y, s), (new, labels, groups) = (
        (model.predict_proba(g)[:, 1:], g.labels[g.targets], g.groups[g.targets])
        for g in (held, test)
    )
    fitted = ThresholdOptimizer(estimator=LogisticRegression(), objective="balanced_accuracy_score")
    fitted.fit(x, y, sensitive_features=s)
    chosen = fitted.predict(new, sensitive_features=groups, random_state=seed)
    return {
        "balanced_accuracy": balanced_accuracy_score(labels, chosen),
        "positive_rate": chosen.mean(),
        "parity_gap": demographic_parity_difference(labels, chosen, sensitive_features=groups),
        "opportunity_gap": equal_opportunity_difference(labels, chosen, sensitive_features=groups),
        "instability": None,
    }


def seeds(name, options):
    """Five beside the trees and on the small graphs, and three elsewhere."""
    beside_trees = name in ("credit", "unc28", "bail") and set(options) <= {"method", "trees"}
    return range(5 if beside_trees or name in ("german", "nba", "paper's german") else 3)


def kept(folder, name, seed, options):
    return remembered(
        folder,
        [
            name,
            seed,
            options,
            [Path(__file__).with_name(file).read_text() for file in ("fairness.py", "trees.py")],
        ],
        partial(run, name, seed, **options),
    )


def plot(found, path):
    names = ["credit", "unc28", "bail", "generated"]
    with drawing(path, 1, 2, (4, 2.4), sharey=True) as (row,):
        for axes, column, title in zip(row, ("gap", "auroc"), ("Parity gap", "AUROC"), strict=True):
            for shift, case, colour in ((-0.2, "plain", "0.7"), (0.2, "fair", "C0")):
                means = [100 * found[name, case][column].mean() for name in names]
                bars = axes.barh(np.arange(4) + shift, means, 0.38, color=colour, label=case)
                axes.bar_label(bars, fmt="%.1f", padding=2)
            axes.set(title=f"{title} on unseen nodes, %", yticks=range(4), yticklabels=names)
            axes.margins(x=0.12)
        row[0].invert_yaxis()
        row[0].legend(loc="upper right")


if __name__ == "__main__":
    folder = sys.argv[1] if sys.argv[1:] else "runs/fairness"
    work = [
        partial(kept, folder, name, seed, given)
        for name, _, given in CASES
        for seed in seeds(name, given)
    ]
    results = in_parallel(work, None)
    shown = ["auroc", "balanced_accuracy", "positive_rate", "gap", "forecast", "leakage_auroc"]
    shown += ["unfairness", "instability"]
    print("graph", "case", *shown, "breaches", sep=" | ")
    found = {}
    for name, case, given in CASES:
        found[name, case] = runs = pl.DataFrame([next(results) for _ in seeds(name, given)])
        means = [
            "" if n not in runs or runs[n].has_nulls() else f"{100 * runs[n].mean():.1f}"
            for n in shown
        ]
        print(
            name,
            case,
            *means,
            runs["breached"].sum() if "breached" in runs else "",
            sep=" | ",
            flush=True,
        )
    plot(found, Path(folder, "fairness.png"))
