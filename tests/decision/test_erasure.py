import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from dgl_fair.decision.erasure import fit_eraser


@pytest.mark.parametrize("classes", [2, 3])
def test_a_probe_reads_no_more_than_the_scores_and_they_stay_as_they_were(classes):
    groups = torch.randint(3, (12_000,))
    latent = torch.randn(12_000, 8) + torch.randn(3, 8)[groups]
    embedding = latent @ torch.randn(8, 20) + 1e-3 * torch.randn(12_000, 20)  # nearly redundant
    head = torch.randn(20, classes) / 10
    erased = fit_eraser(embedding[:8000], groups[:8000], head)(embedding)
    np.testing.assert_allclose((erased @ head).softmax(1), (embedding @ head).softmax(1), atol=1e-4)

    def leakage(points):
        points = ((points - points.mean(0)) / points.std(0)).double().numpy()
        probe = LogisticRegression(max_iter=500).fit(points[8000:10_000], groups[8000:10_000])
        return roc_auc_score(
            groups[10_000:], probe.predict_proba(points[10_000:]), multi_class="ovr"
        )

    scores = leakage((embedding @ head).log_softmax(1).diff(dim=1))
    assert leakage(erased) < scores + 0.02 < leakage(embedding) - 0.03


def test_twin_units_that_rarely_differ_do_not_show_what_was_erased():
    groups = torch.randint(2, (12_000,))
    latent = torch.randn(12_000, 4) + groups[:, None] * torch.tensor([0.0, 1, 0, 0])
    twin = latent[:, 3] + 0.01 * groups * (torch.rand(12_000) < 0.01)
    embedding, head = torch.column_stack([latent, twin]), torch.eye(5, 2) * torch.tensor([1, 0])
    erased = fit_eraser(embedding[:8000], groups[:8000], head)(embedding)[8000:]
    difference = erased[:, 4] - erased[:, 3]
    assert difference.std() < 1e-6 or abs(roc_auc_score(groups[8000:], difference) - 0.5) < 0.05
