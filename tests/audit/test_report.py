import base64
import json
import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import dgl_fair
from dgl_fair.audit.evaluation import evaluate
from tests.audit.helpers import page_of
from tests.helpers import brief, frames, read

PEOPLE, LINKS = frames(400)


def test_a_full_report(fair, halves, tmp_path):
    train, test = halves
    report = fair.evaluate(test, training=train)
    content = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert content["auroc"] == pytest.approx(
        roc_auc_score(test.labels, fair.predict(test)["score"])
    )
    assert content["intervals"]["auroc"][0] < content["auroc"] < content["intervals"]["auroc"][1]
    assert content["unfairness"] is None
    references = content["references"]
    assert references["constant"]["auroc"] == 0.5
    assert references["trees"]["auroc"] == pytest.approx(references["plain"]["auroc"], abs=0.03)
    assert {row["input"] for row in content["proxies"][:4]} == {
        f"feature {n}" for n in (4, 5, 6, 7)
    }
    assert content["homophily"]["observed"] > content["homophily"]["by_chance"] + 0.2
    assert not report.warnings
    report.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"]
    assert test.digest in page
    before, after = (100 * figures["opportunity_gap"] for figures in (references["plain"], content))
    for text in (page, " ".join(repr(report).split())):
        assert f"the opportunity gap from {before:.1f} to {after:.1f} points" in text
    assert f"{100 * content['auroc']:.1f}" in repr(report)


def test_users_text_stays_text_on_the_page_and_in_the_terminal(tmp_path):
    names = {"F": "<script>alert(1)</script>", "M": "[/bold]$x^$"}
    people = PEOPLE.with_columns(pl.col("group").replace(names)).rename({"income": "<img src=x>"})
    report = brief(graph := read(people, LINKS)).evaluate(graph)
    report.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    images = [base64.b64decode(data).decode() for data in re.findall(r'base64,([^"]+)', page)]
    assert "&lt;script&gt;alert(1)&lt;/script&gt;" in page
    for text in (page, report._repr_html_(), *images):
        assert "<script" not in text
        assert "<img src=x" not in text
    assert "[/bold]$x^$" in repr(report)


@pytest.mark.parametrize("place", [0, -1])
def test_unfairness_is_the_share_that_a_flipped_table_changes(place):
    people = PEOPLE.with_columns(label=(pl.col("group") == "F") & (pl.col("income") > 2500))
    columns = [name for name in people.columns if name != "group"]
    people = people.select(["group", *columns] if place == 0 else [*columns, "group"])
    model = brief(graph := read(people, LINKS), method="plain", sensitive_input=True, epochs=60)
    flipped = read(people.with_columns(pl.col("group").replace({"F": "M", "M": "F"})), LINKS)
    wanted = (model.predict(graph)["prediction"] != model.predict(flipped)["prediction"]).mean()
    assert model.evaluate(graph, thorough=False)["unfairness"] == wanted > 0.1


def test_one_class_is_said_plainly(small):
    report = brief(small, threshold=0.9999).evaluate(small)
    assert report.breached
    assert report.verdict.startswith("Predicts one class")


def test_a_column_that_gives_the_label_away_and_unknown_groups_are_pointed_out():
    people = PEOPLE.with_columns(
        days=(pl.col("label") == "yes") * pl.col("income"),
        group=pl.when(pl.int_range(400) >= 30).then("group"),
    )
    notes = " ".join(brief(graph := read(people, LINKS)).evaluate(graph).warnings)
    assert "days alone gives the label away" in notes
    assert "30 nodes have no known group" in notes


def test_an_unfinished_model_and_a_forecast_are_shown(small, tmp_path):
    forecast = {"gap": 0.01, "interval": [0, 0.03], "criterion": "parity", "sentence": "Up to 3."}
    model = replace(brief(small).model, finished=False, forecast=forecast)
    report = evaluate(model, small, thorough=False, training=None)
    page = page_of(report, tmp_path)
    assert (report["finished"], report["forecast"]) == (False, forecast)
    assert "Up to 3." in page
    assert all("model is unfinished" in text for text in (page, repr(report)))


def test_newcomers_without_labels_show_their_drift(tmp_path):
    model = brief(read(PEOPLE, LINKS))
    people = PEOPLE.drop("label").with_columns(city=pl.lit("Lima"), income=pl.lit(None, float))
    report = model.evaluate(dgl_fair.read_graph(people, LINKS[:200], schema=model.schema))
    report.to_html(tmp_path / "report.html")
    assert report["auroc"] is None
    assert report["parity_gap"] is not None
    for cause in ("degrees have shifted", "of city are unseen", "of income are empty"):
        assert cause in " ".join(report.warnings)


def test_an_explanation_adds_up_and_names_what_matters():
    model = brief(graph := read(PEOPLE, LINKS), epochs=80, method="plain")
    richest = PEOPLE["id"][PEOPLE["income"].arg_max()]
    found = model.explain(graph, richest)
    assert found.score == pytest.approx(model.predict(graph, only=[richest])["score"][0], abs=1e-5)
    assert found.baseline + found.own + found.neighbors == pytest.approx(found.log_odds, abs=0.05)
    assert found.columns["column"][0] == "income"
    alone = replace(graph, indptr=0 * graph.indptr, indices=np.empty(0, np.int32))
    assert model.explain(alone, richest).neighbors == 0
