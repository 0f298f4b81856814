import inspect
import json
import pydoc
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import fields, replace

import numpy as np
import polars as pl
import pytest
import torch
from fairlearn.metrics import MetricFrame, selection_rate
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

import dgl_fair
from dgl_fair import FairNodeClassifier, InputError
from tests.helpers import brief, frames, process, read, same_weights

PEOPLE, LINKS = frames(300)


@pytest.fixture(scope="module")
def model():
    return brief(read(PEOPLE, LINKS), epochs=20, sensitive_input=True)


def test_nothing_of_the_test_graph_reaches_training():
    people = PEOPLE.with_columns(part=pl.Series(["train", "test"] * 150))
    tested, trained = pl.col("part") == "test", list(people.filter(part="train")["id"])
    other, other_links = frames(300, seed=1)
    other = other.with_columns(pl.col("income") * 50, city=pl.lit("Lima"), age=None)
    changed = people.with_columns(
        pl.when(tested).then(other[name]).otherwise(name).alias(name) for name in other.columns
    )
    inside = pl.col("a").is_in(trained) & pl.col("b").is_in(trained)
    links = pl.concat([LINKS.filter(inside), other_links.filter(~inside)])
    one, two = (
        read(*pair, split_column="part").split() for pair in ((people, LINKS), (changed, links))
    )
    assert one[1].digest != two[1].digest
    assert brief(one[0], epochs=None).model.files() == brief(two[0], epochs=None).model.files()


def test_the_seed_fixes_the_model_and_leaves_torchs_own_state_alone(small):
    before = torch.get_rng_state()
    with torch.no_grad():
        first = brief(small, dropout=0.3)
        assert not torch.is_grad_enabled()
    assert torch.equal(torch.get_rng_state(), before)
    assert same_weights(first, brief(small, dropout=0.3))
    assert not same_weights(first, brief(small, dropout=0.3, seed=1))


@given(st.integers(0, 99), st.sampled_from([1, 2]))
def test_row_order_column_order_ids_and_threads_change_no_score(model, seed, threads):
    def renamed(*names):
        return pl.col(*names).str.slice(1).cast(int) * (seed + 1) ** 3 + seed

    order = np.random.default_rng(seed).permutation(300)
    people = PEOPLE[order].select(reversed(PEOPLE.columns)).with_columns(renamed("id"))
    links = LINKS.sample(fraction=1, shuffle=True, seed=seed).select(renamed("b", "a"))
    wanted, usual = model.predict(read(PEOPLE, LINKS))[order], torch.get_num_threads()
    torch.set_num_threads(threads)
    found = model.predict(dgl_fair.read_graph(people, links, schema=model.schema))
    torch.set_num_threads(usual)
    np.testing.assert_allclose(found["score"], wanted["score"], atol=1e-5)


@pytest.mark.parametrize("kind", [list, np.int32, np.int64, torch.tensor, pl.Series])
def test_only_answers_each_id_in_the_order_asked(fair, halves, kind):
    test, rows = halves[1], [77, 3, 77, 4000]
    found, wanted = fair.predict(test, only=kind(test.ids[rows].tolist())), fair.predict(test)[rows]
    assert found["id"].equals(wanted["id"])
    np.testing.assert_allclose(found["score"], wanted["score"], atol=1e-5)
    with pytest.raises(InputError, match="'-4' is not in the node table"):
        fair.predict(test, only=[-4])


@pytest.mark.parametrize("edges", [0, 5])
@pytest.mark.parametrize("backbone", ["sage", "gin", "gcn"])
def test_nodes_and_graphs_without_edges(edges, backbone):
    graph = read(PEOPLE, LINKS[:edges])
    assert (
        brief(graph, epochs=100, hidden=32, backbone=backbone).evaluate(graph, thorough=False)[
            "auroc"
        ]
        > 0.8
    )


def test_predicting_changes_no_state_even_before_a_step(small):
    model = brief(small, epochs=0)
    before, first = model.model.files(), model.predict(small)
    assert first["score"].is_finite().all()
    assert first.equals(deepcopy(model).predict(small))
    assert model.model.files() == before


def test_scores_embeddings_and_predictions_agree(fair, halves):
    test = halves[1]
    frame, decision = fair.predict(test), fair.model.decision
    np.testing.assert_array_equal(fair.predict_proba(test)[:, 1], frame["score"])
    assert (frame["prediction"] == (frame["score"] > fair.threshold_)).all()
    scores = decision.logits(torch.from_numpy(fair.embed(test))).softmax(1)[:, 1]
    np.testing.assert_allclose(scores, frame["score"], atol=1e-5)
    assert frame["score"].mean() == pytest.approx(test.labels.mean(), abs=0.02)
    by_group = MetricFrame(
        metrics=selection_rate,
        y_true=test.labels,
        y_pred=frame["prediction"],
        sensitive_features=test.groups,
    )
    assert by_group.difference() == pytest.approx(fair.evaluate(test, thorough=False)["parity_gap"])


def test_a_new_process_scores_reordered_columns_and_unseen_categories(model, tmp_path):
    people = PEOPLE.drop("label").with_columns(pl.col("city").replace("Oslo", "Lima"))
    model.save(tmp_path / "run")
    people.select(reversed(people.columns)).write_csv(tmp_path / "n.csv")
    LINKS.write_csv(tmp_path / "e.csv")
    command = "predict run --nodes n.csv --edges e.csv --out p.parquet"
    process(sys.executable, "-m", "dgl_fair", *command.split(), cwd=tmp_path)
    wanted = model.predict(dgl_fair.read_graph(people, LINKS, schema=model.schema))
    assert pl.read_parquet(tmp_path / "p.parquet").equals(wanted)


def test_a_saved_model_holds_no_row_of_the_data(tmp_path):
    rare = PEOPLE.with_columns(PEOPLE["city"].clone().scatter(0, "Ultima Thule"))
    brief(read(rare, LINKS)).save(tmp_path)
    saved = b"".join(path.read_bytes() for path in tmp_path.iterdir()).lower()
    assert b"oslo" in saved
    assert not any(
        cell in saved for cell in (b"thule", b"p001", str(rare["income"].max()).encode())
    )


@pytest.mark.parametrize("name", ["model.json", "model.safetensors"])
def test_a_damaged_or_newer_model_is_refused(model, name, tmp_path):
    model.save(tmp_path)
    about, whole = json.loads((tmp_path / "model.json").read_text()), (tmp_path / name).read_bytes()
    for content in (whole[:-9], whole.replace(b"8", b"9", 1)):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=r"altered|damaged"):
            dgl_fair.load(tmp_path)
    (tmp_path / "model.json").write_text(json.dumps(about | {"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        dgl_fair.load(tmp_path)
    with pytest.raises(InputError, match="not empty"):
        model.save(tmp_path)


def test_params_and_clones():
    model = FairNodeClassifier(hidden=7)
    assert clone(model).get_params() == model.get_params()
    assert model.set_params(method="nifty").get_params()["stability"] == 0.6
    assert repr(model) == "FairNodeClassifier(method='nifty', hidden=7)"
    with pytest.raises(InputError, match="not trained"):
        model.classes_  # noqa: B018


def test_a_callback_sees_each_epoch_may_predict_and_may_stop(small):
    model, seen = FairNodeClassifier(hidden=8, epochs=9, batch_size=100), []

    def watch(row):
        seen.append(model.predict(small)["score"][0])
        return row["epoch"] == 3

    assert model.fit(small, callback=watch).history["epoch", "steps"].rows() == [
        (1, 5),
        (2, 5),
        (3, 5),
    ]
    assert len(set(seen)) == 3
    assert same_weights(model, brief(small, epochs=3, batch_size=100))


@pytest.mark.parametrize(
    ("part", "value", "message"),
    [("labels", 0, "No training node has 1"), ("groups", 1, "two groups")],
)
def test_one_class_or_one_group_is_refused(small, part, value, message):
    with pytest.raises(InputError, match=message):
        brief(replace(small, **{part: np.full(600, value, np.int32)}))


def test_a_diverging_loss_is_an_error(small):
    with pytest.raises(InputError, match=r"diverged .* Lower learning_rate"):
        brief(small, method="plain", learning_rate=1e30, epochs=5)


def test_help_lists_every_option_and_every_public_name_is_documented():
    text = pydoc.render_doc(FairNodeClassifier)
    for option in fields(dgl_fair.Options):
        assert (
            inspect.signature(FairNodeClassifier).parameters[option.name].default == option.default
        )
        assert f"{option.name}: {option.metadata['help'][:20]}" in text
    assert {"FairNodeClassifier", "read_graph", "sweep", "nn"} <= set(dir(dgl_fair))


def test_scikit_learn_can_tell_a_classifier_and_whether_it_is_fitted(model):
    new = FairNodeClassifier()
    assert is_classifier(new)
    assert not hasattr(new, "classes_")
    with pytest.raises(NotFittedError):
        check_is_fitted(new)
    check_is_fitted(model)


def test_removing_a_ratio_brings_the_presets_gap_back():
    for model in (FairNodeClassifier(min_ratio=0.8), clone(FairNodeClassifier(min_ratio=0.8))):
        assert model.set_params(min_ratio=None).get_params()["max_gap"] == 0.02
    both = FairNodeClassifier(min_ratio=0.8, max_gap=0.1)
    assert both.set_params(min_ratio=None).get_params()["max_gap"] == 0.1


@pytest.mark.parametrize("options", [{"dropout": 0.3, "stability": 0.5}, {"method": "fairgnn"}])
def test_fits_in_threads_follow_their_own_seeds(small, options):
    def fit(seed):
        torch.set_num_threads(threads)
        return brief(small, seed=seed, epochs=6, **options)

    threads = torch.get_num_threads()
    with ThreadPoolExecutor(4) as pool:
        assert all(map(same_weights, pool.map(fit, range(4)), [fit(seed) for seed in range(4)]))


def test_a_stopped_model_says_so_wherever_it_is_used(small, tmp_path):
    model = FairNodeClassifier(hidden=8, epochs=5)
    with pytest.raises(KeyboardInterrupt):
        model.fit(small, callback=lambda _: signal.raise_signal(signal.SIGINT))
    model.save(tmp_path)
    (tmp_path / "history.csv").write_text("")
    with pytest.warns(dgl_fair.ModelWarning, match="unfinished"):
        model = dgl_fair.load(tmp_path)
    for use in (model.predict, model.predict_proba, model.embed, model.certify):
        with pytest.warns(dgl_fair.ModelWarning, match="unfinished"):
            use(small)
    assert brief(small).model.finished


def test_resuming_refuses_a_changed_split(small, tmp_path):
    roles = (np.arange(600) % 4 == 0).astype(np.int32)
    model = FairNodeClassifier(hidden=8, epochs=2).fit(
        replace(small, roles=roles), checkpoint=tmp_path
    )
    with pytest.raises(InputError, match="the split"):
        model.fit(replace(small, roles=np.roll(roles, 1)), checkpoint=tmp_path, resume=True)
