import json

import numpy as np
import polars as pl
import pytest
import torch

from dgl_fair import InputError, audit_scores
from tests.audit.helpers import applicants, page_of, people, selected
from tests.helpers import brief, cli, frames, read

TABLE, LINKS = applicants(600)
GRAPH = read(TABLE, LINKS)
SCORES = (TABLE["income"].rank() / 601).to_numpy()
FRAME = pl.DataFrame({"id": TABLE["id"], "score": SCORES})


@pytest.mark.parametrize("classes", [2, 3])
def test_our_own_predictions_give_our_own_report(classes):
    table, links = frames(400)
    if classes == 3:
        table = table.drop("label").with_columns(label="city")
    model = brief(graph := read(table, links), epochs=20)
    ours, given = model.evaluate(graph), audit_scores(graph, model.predict(graph))
    assert ours.to_dict().keys() == given.to_dict().keys()
    for name in ("verdict", "intervals", "parity_gap", "auroc", "by_degree", "proxies"):
        assert given[name] == ours[name]


@pytest.mark.parametrize(
    "scores",
    [
        SCORES.tolist(),
        torch.tensor(SCORES, requires_grad=True),
        np.c_[1 - SCORES, SCORES],
        FRAME.reverse(),
        FRAME.rename({"score": "risk"}).cast({"id": pl.String}).to_pandas(),
    ],
    ids=["list", "tensor", "classes", "reversed", "pandas"],
)
def test_every_form_of_scores_gives_the_same_figures(scores):
    found, wanted = audit_scores(GRAPH, scores), audit_scores(GRAPH, SCORES)
    for name in ("auroc", "f1", "parity_gap"):
        assert found[name] == pytest.approx(wanted[name])


def test_a_frame_names_the_nodes_to_audit_and_scores_need_not_be_chances():
    points = FRAME[100:].with_columns(score=300 + 550 * pl.col("score"))
    report = audit_scores(GRAPH, points, threshold=700)
    assert (report["nodes"], report["calibration_error"]) == (500, None)
    assert report["positive_rate"] == (points["score"] > 700).mean()
    assert audit_scores(GRAPH, points, positive_rate=0.1)["positive_rate"] == 0.1


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (SCORES[1:], {}, "599 scores for 600 nodes"),
        (SCORES * 100, {}, "--threshold"),
        (np.where(np.arange(600) == 6, np.nan, SCORES), {}, "Row 7"),
        (np.ones((600, 3)), {}, "2 classes"),
        (pl.concat([FRAME, FRAME[3]]), {}, "id 3 has more than one"),
        (FRAME.with_columns(pl.col("id") + 1), {}, "600 is not in the node table"),
        (FRAME.rename({"score": "a"}).with_columns(b=1), {}, "column named 'score'"),
        (FRAME.rename({"id": "who"}), {}, "no column 'id'"),
        (FRAME.with_columns(prediction=pl.lit("maybe")), {}, "'maybe'"),
        (FRAME[:50], {"only": [70]}, "id 70 is to be audited"),
        (SCORES, {"threshold": 0.5, "positive_rate": 0.1}, "not both"),
        (SCORES, {"threshold": np.nan}, "threshold must be a number"),
        (SCORES, {"max_gap": 2}, "max_gap"),
    ],
)
def test_bad_scores_are_refused(scores, options, message):
    with pytest.raises(InputError, match=message):
        audit_scores(GRAPH, scores, **options)


@pytest.mark.filterwarnings("ignore::dgl_fair.DataWarning")
def test_the_inputs_that_matter_most_and_one_that_gives_the_group_away(tmp_path):
    graph = read(TABLE.with_columns(is_male=pl.col("group") == "M"), LINKS)
    scores = 2 * TABLE["income"].log().to_numpy() / 0.6 + TABLE["tenure"].to_numpy()
    report = audit_scores(graph, scores, positive_rate=0.5)
    first, second, *_ = report["importance"]["columns"]
    assert (first["column"], second["column"]) == ("income", "tenure")
    assert (first["share"], second["share"]) == pytest.approx((0.8, 0.2), abs=0.05)
    assert "is_male alone gives group away" in page_of(report, tmp_path)


def test_a_hundred_classes_by_sixty_four_groups(tmp_path):
    random = np.random.default_rng(0)
    labels, scores = random.integers(100, size=3000), random.dirichlet(np.ones(100), 3000)
    graph = people(label=[f"c{y:02}" for y in labels], group=[f"g{n % 64}" for n in range(3000)])
    report = audit_scores(graph, scores)
    assert report["accuracy"] == pytest.approx((scores.argmax(1) == labels).mean())
    assert not report.breached
    assert "g63" in page_of(report, tmp_path)


def test_the_command_reads_what_predict_wrote(tmp_path):
    model = brief(GRAPH, epochs=20, max_gap=0.3)
    model.predict(GRAPH, only=range(100, 600)).write_parquet(given := tmp_path / "scores.parquet")
    GRAPH.save(store := tmp_path / "store")
    cli("audit", "--scores", given, "--graph", store, "--max-gap", 0.3, "--out", tmp_path / "a")
    saved = json.loads((tmp_path / "a" / "metrics.json").read_text())["test"]
    assert saved["verdict"] == model.evaluate(GRAPH, only=range(100, 600))["verdict"]


def test_the_command_needs_no_model_edges_or_features(tmp_path):
    groups, scores = selected([500, 500], [300, 200])
    ids = [f"p{n}" for n in range(1000)]
    pl.DataFrame({"who": ids, "sex": groups}).write_csv(nodes := tmp_path / "people.csv")
    pl.DataFrame({"who": ids, "risk": scores}).reverse().write_csv(given := tmp_path / "risk.csv")
    command = ["audit", "--scores", given, "--nodes", nodes, "--id", "who", "--sensitive", "sex"]
    assert "20.0 points" in cli(*command, "--out", tmp_path / "a", status=3).stdout
    cli(*command, "--max-gap", 0.3, "--out", tmp_path / "b")
    saved = json.loads((tmp_path / "b" / "metrics.json").read_text())["test"]
    assert saved["verdict"]["status"] == "met"
    assert "--sensitive" in cli(*command[:-2], "--out", tmp_path / "c", status=1).output
    assert "either RUN" in cli(*command, tmp_path, "--out", tmp_path / "c", status=2).output
    refused = cli("audit", tmp_path, "--max-gap", 0.3, "--out", tmp_path / "c", status=1)
    assert "--max-gap goes with --scores" in refused.output
