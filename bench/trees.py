"""The usual alternative: LightGBM on each node's columns, its neighbours' means and its degree.

The fair version needs no group to predict. It takes a multiple of the predicted group off each
score, and picks the multiple that closes the gap on out-of-fold predictions.
"""

import lightgbm
import numpy as np
import torch
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from dgl_fair.audit.neighbors import own_and_neighbors
from dgl_fair.encoding.encoding import Encoding

FOLDS = 5
SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.05,
    "num_leaves": 15,
    "feature_fraction": 0.5,
    "min_data_in_leaf": 30,
    "verbose": -1,
}


def inputs(graph, columns):
    rows = graph.target_rows
    return np.column_stack([own_and_neighbors(graph, columns, rows), np.diff(graph.indptr)[rows]])


def advantages(known, target, new, seed):
    """For the training rows out of fold, and for the new ones: (p - base rate) ÷ its variance."""
    folds = np.random.default_rng(seed).permutation(len(known)) % FOLDS
    out_of_fold, on_new = np.empty(len(known)), np.zeros(len(new))
    for fold in range(FOLDS):
        fitting, stopping = (
            lightgbm.Dataset(known[rows & (target >= 0)], target[rows & (target >= 0)])
            for rows in (folds != fold, folds == fold)
        )
        booster = lightgbm.train(
            SETTINGS | {"num_threads": torch.get_num_threads()},
            fitting,
            num_boost_round=1000,
            valid_sets=[stopping],
            callbacks=[lightgbm.early_stopping(30, verbose=False)],
        )
        out_of_fold[folds == fold] = booster.predict(known[folds == fold])
        on_new += booster.predict(new) / FOLDS
    rate = target[target >= 0].mean()
    return [(p - rate) / (rate * (1 - rate)) for p in (out_of_fold, on_new)]


def parity_gap(chosen, groups):
    return abs(chosen[groups == 0].mean() - chosen[groups == 1].mean())


def fair_trees(train, test, seed):
    """AUROC, balanced accuracy and the parity gap on the test graph, for two classes and groups."""
    columns = Encoding.fit(train).columns
    known, new = inputs(train, columns), inputs(test, columns)
    merit, new_merit = advantages(known, train.labels, new, seed)
    lean, new_lean = advantages(known, train.groups, new, seed)
    multiples = sorted(np.arange(-600, 601) / 200, key=abs)
    gaps = np.array([parity_gap(merit > multiple * lean, train.groups) for multiple in multiples])
    scores = new_merit - multiples[np.argmax(gaps <= max(gaps.min(), 0.003))] * new_lean
    labelled = test.labels >= 0
    return {
        "auroc": roc_auc_score(test.labels[labelled], scores[labelled]),
        "balanced_accuracy": balanced_accuracy_score(test.labels[labelled], scores[labelled] > 0),
        "gap": parity_gap(scores > 0, test.groups),
    }
