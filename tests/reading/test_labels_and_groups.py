"""Values that must not become a class or a group, and those that must."""

import numpy as np
import polars as pl
import pytest

import dgl_fair
from dgl_fair import InputError
from dgl_fair.errors import DataWarning
from tests.helpers import frames, read

PEOPLE, LINKS = frames()
CLEAN = read(PEOPLE, LINKS)
pytestmark = pytest.mark.filterwarnings("error::dgl_fair.errors.DataWarning")


def with_cells(name, count, value, people=PEOPLE):
    return people.with_columns(people[name].cast(str).scatter(range(count), value))


@pytest.mark.parametrize(
    ("value", "count", "reason"),
    [
        ("yse", 1, "another spelling of 'yes'"),
        ("yess", 7, "another spelling of 'yes'"),
        ("yes.", 60, "another spelling of 'yes'"),
        ("Unknown", 60, "often stands for no label"),
        ("maybe", 2, "too rare"),
    ],
)
def test_a_stray_value_is_no_class_unless_the_user_says_so(value, count, reason):
    people = with_cells("label", count, value)
    with pytest.raises(InputError, match=f"{reason}.*--unlabeled {value};"):
        read(people, LINKS)
    graph = read(people, LINKS, unlabeled=value)
    assert graph.labels.tolist() == [-1] * count + CLEAN.labels[count:].tolist()
    assert value in read(people, LINKS, categorical="label").schema.classes


def test_a_word_among_numbered_classes():
    people = with_cells("label", 60, "open", PEOPLE.with_columns(label=CLEAN.labels))
    with pytest.raises(InputError, match=r"'open' in 60 of its cells.*a word among numbers"):
        read(people, LINKS)


@pytest.mark.parametrize(
    "classes",
    [
        ["A", "A+", "A-"],
        ["B", "BB", "BBB"],
        ["F", "N", "T"],
        ["1", "2", "3+"],
        ["class 1", "class 11", "class 2"],
    ],
    ids=str,
)
def test_classes_that_are_only_alike_are_classes(classes):
    cells = np.repeat(classes, [180, 10, 10])
    assert read(PEOPLE.with_columns(label=cells), LINKS).schema.classes == classes


def test_every_way_to_say_yes_is_one_class():
    short = pl.col("label").str.head(1).str.to_uppercase()
    mixed = PEOPLE.with_columns(
        label=pl.when(pl.int_range(200) < 50).then(short).otherwise("label")
    )
    for graph in (
        read(mixed, LINKS),
        read(mixed, LINKS, positive="Y"),
        dgl_fair.read_graph(PEOPLE.with_columns(label=short), LINKS, schema=CLEAN.schema),
    ):
        assert graph.schema.classes == ["no", "yes"]
        assert graph.labels.tolist() == CLEAN.labels.tolist()


@pytest.mark.parametrize("name", ["group", "label"])
@pytest.mark.parametrize("schema", [None, CLEAN.schema])
def test_none_may_be_a_value_or_mean_unknown(name, schema):
    people = with_cells(name, 40, "None")
    with pytest.raises(InputError, match=f"--categorical {name}.*--unlabeled None"):
        read(people, LINKS, schema=schema)
    codes = {"group": "groups", "label": "labels"}[name]
    unknown = getattr(read(people, LINKS, schema=schema, unlabeled="None"), codes)
    assert unknown.tolist() == [-1] * 40 + getattr(CLEAN, codes)[40:].tolist()
    kept = getattr(read(people, LINKS, schema=schema, categorical=name), codes)
    assert np.flatnonzero(kept == kept[0]).tolist() == list(range(40))


def test_a_group_that_reads_as_missing_is_a_warning_at_the_callers_line():
    people = with_cells("group", 40, "NA")
    with pytest.warns(
        DataWarning, match="40 cells of 'group' read .* --categorical group"
    ) as caught:
        graph = dgl_fair.read_graph(people, LINKS, id="id", sensitive="group")
    assert (caught[0].filename, graph.notes) == (__file__, (str(caught[0].message),))
    assert read(people, LINKS, categorical="group").schema.groups == ["F", "M", "NA"]


def test_a_number_with_dozens_of_values_is_cut_or_declared_to_be_codes():
    people = PEOPLE.with_columns(group=pl.int_range(200) % 24 + 18)
    with pytest.raises(InputError, match=r"24 values.*--cut group=.*--categorical group"):
        read(people, LINKS)
    assert len(read(people, LINKS, categorical="group").schema.groups) == 24
    assert read(people, LINKS, cut={"group": [30]}).schema.groups == ["under 30", "30 and over"]


def test_two_spellings_of_a_group_and_a_feature_that_copies_the_group_are_reported():
    with pytest.warns(DataWarning, match="both 'Male' and 'M'|both 'M' and 'Male'"):
        read(with_cells("group", 20, "Male"), LINKS)
    with pytest.warns(DataWarning, match="'is_male' is a copy of the sensitive column 'group'"):
        read(PEOPLE.with_columns(is_male=pl.col("group") == "M"), LINKS)


def test_each_group_keeps_its_value_in_each_sensitive_column():
    people = PEOPLE.with_columns(pl.col("city").replace("Oslo", "Trinidad & Tobago"))
    graph = read(people, LINKS, sensitive=["city", "group"])
    for name, values in graph.schema.attributes.items():
        assert np.array(values)[graph.groups].tolist() == people[name].to_list()
    few = people.filter(group="M").with_columns(pl.col("city").str.to_uppercase())
    aligned = dgl_fair.read_graph(few, LINKS[:0], schema=graph.schema).aligned(graph.schema)
    found = np.array(aligned.schema.attributes["city"])[aligned.groups]
    assert found.tolist() == people.filter(group="M")["city"].to_list()
