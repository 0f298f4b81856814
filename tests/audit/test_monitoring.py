from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import dgl_fair
from dgl_fair.audit.metrics import Outcomes
from dgl_fair.audit.one_answer import one_answer
from dgl_fair.encoding.profile import histogram
from dgl_fair.encoding.sketch import _buckets_and_signs, _row_hashes, overlap, sketch
from dgl_fair.graph.scaling import Scaling
from tests.audit.helpers import applicants, page_of, people
from tests.helpers import brief, read

NEW, LINKS = applicants(3000, seed=1)


@pytest.fixture(scope="module")
def model():
    return brief(read(*applicants(3000)), epochs=30, positive_rate=0.6, max_gap=0.1)


def audit(model, table):
    return model.evaluate(dgl_fair.read_graph(table, LINKS, schema=model.schema), thorough=False)


def shifted(report):
    return [row["column"] for row in report["drift"]["features"] if row["shifted"]]


def test_new_people_with_the_same_ids_raise_no_alarm(model):
    report = audit(model, NEW)
    assert (report.warnings, report.breached, report["trained_on"]) == ([], False, 0)


@pytest.mark.parametrize(
    "income", [pl.col("income") * 100, pl.col("income") / 1000, pl.lit(None, float)]
)
def test_income_in_another_unit_or_missing_is_a_breach_without_labels(model, income, tmp_path):
    report = audit(model, NEW.drop("label").with_columns(income=income))
    assert (report.breached, report["drift"]["broken"]) == (True, ["income"])
    assert "that is a breach" in page_of(report, tmp_path)


def test_fewer_links_are_flagged_but_no_breach(model):
    report = model.evaluate(read(NEW, LINKS[:2000]), thorough=False)
    assert (report["drift"]["degrees"]["shifted"], report.breached) == (True, False)


def test_nearly_everyone_against_a_target_is_a_breach():
    said = (np.arange(3000) >= 6).astype(int)
    everyone = Outcomes(np.eye(2)[said], said, np.full(3000, -1), np.zeros(3000, int), 1)
    assert one_answer(everyone, dgl_fair.Options(positive_rate=0.6), None)["by"] == "target"
    assert one_answer(everyone, dgl_fair.Options(positive_rate=0.995), None) is None
    strict = dgl_fair.Options(threshold=0.01)
    assert one_answer(everyone, strict, histogram(np.linspace(0, 1, 3000))) is None
    assert one_answer(everyone, strict, histogram(np.linspace(0, 0.02, 3000)))["by"] == "training"


@pytest.mark.parametrize("change", [pl.col("income") * 1.5, pl.col("city").replace("Graz", "Wien")])
def test_drift_names_the_column(model, change):
    assert shifted(audit(model, NEW.with_columns(change))) == [change.meta.output_name()]


def test_drift_of_array_features_and_of_a_column_that_is_mostly_zeros(fair, halves):
    features = halves[1].features.copy()
    features[:, 3] += 1
    report = fair.evaluate(replace(halves[1], features=features), thorough=False)
    assert shifted(report) == ["feature 3"]
    gain = pl.when(pl.col("id") % 12 == 0).then(pl.col("income")).otherwise(0).alias("gain")
    table, links = applicants(3000)
    model = brief(read(table.with_columns(gain), links))
    assert shifted(audit(model, NEW.with_columns(gain * 100))) == ["gain"]


def test_a_missing_sensitive_column_is_an_error_for_a_model_that_has_one(model):
    with pytest.raises(dgl_fair.InputError, match="sensitive column 'group'"):
        audit(model, NEW.rename({"group": "gender"}))
    graph = read(NEW.drop("group"), LINKS, sensitive=())
    report = brief(graph, method="plain", epochs=20).evaluate(graph)
    assert (report["by_group"], report["verdict"]["status"]) == ({}, "no budget")


def test_a_group_of_training_that_is_absent_is_never_met():
    table, links = applicants(3000)
    third = pl.when(pl.col("id") % 5 == 0).then(pl.lit("X")).otherwise("group").alias("group")
    model = brief(read(table.with_columns(third), links), epochs=20, max_gap=0.2)
    assert audit(model, NEW.with_columns(third))["verdict"]["status"] == "met"
    result = model.evaluate(read(NEW, LINKS), thorough=False)["verdict"]
    assert (result["status"], result["unmeasured"]) == ("too few nodes to tell", ["X"])


@pytest.mark.parametrize("kind", ["inductive", "transductive"])
def test_the_audit_knows_when_it_was_trained_on_its_nodes(kind):
    whole = read(NEW, LINKS)
    train, test = whole.split(kind=kind)
    model = brief(train)
    shares = [model.evaluate(side, thorough=False)["trained_on"] for side in (train, whole, test)]
    assert shares == pytest.approx([1, 0.5, 0], abs=0.15)
    assert "trained on about" in model.evaluate(whole, thorough=False).warnings[0]


def test_rows_that_many_people_share_are_not_mistaken_for_training():
    def survey(seed):
        answers = np.random.default_rng(seed).integers(2, size=(3, 8000))
        return people(id=[f"p{n}" for n in range(8000)], a=answers[0], b=answers[1], c=answers[2])

    old = survey(0)
    columns = Scaling.fit(old.features, old.schema, old.target_rows).columns
    stored = sketch(old.subgraph(np.arange(4000)), columns)
    assert overlap(stored, old, columns) == pytest.approx(0.5, abs=0.1)
    assert overlap(stored, survey(1), columns) == 0


def test_the_sketch_does_not_tell_whether_one_person_was_in_training(halves):
    both = halves[0].subgraph(np.arange(4000))
    sums = np.array(sketch(both.subgraph(np.arange(2000)), None)["sums"])
    buckets, signs = _buckets_and_signs(_row_hashes(both, None, np.arange(4000)), len(sums))
    assert roc_auc_score(np.arange(4000) < 2000, signs * sums[buckets]) < 0.62
