"""One graph, written in many forms, is read as that graph or refused for a cause that it has."""

import re
import warnings
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import dgl_fair
from tests.helpers import edge_set

COUNT = 40
RANDOM = np.random.default_rng(0)
SIZES = RANDOM.normal(size=COUNT).round(2)
EDGES = sorted({(a, b) for a, b in RANDOM.integers(COUNT, size=(70, 2)).tolist() if a != b})
SPELLINGS = ["{}", "10{:02}", "p{}", "#{}", "%{}"]
USUAL = [("source", "target"), ("src_id", "dst_id"), (":START_ID", ":END_ID"), ("~from", "~to")]
PREAMBLES = ["", "# Nodes: 12 Edges: 30", "% sym unweighted\n% 30 12 12", "Friends", "Export\n"]


class Dress(NamedTuple):
    separator: str
    line_end: str
    preamble: str
    comment: str
    quoted: bool
    seed: int  # of the order of rows and columns, and of where the comment stands


DRESSES = st.builds(
    Dress,
    st.sampled_from(",;\t| "),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(PREAMBLES),
    st.sampled_from(["", "# checked up to here", "% 3 4"]),
    st.booleans(),
    st.integers(0, 1000),
)


def write(path, columns, dress, *, header, keep_first=0):
    """Write `columns` in any order of rows, and of columns after the first `keep_first`."""
    random, names = np.random.default_rng(dress.seed), list(columns)
    names[keep_first:] = random.permutation(names[keep_first:])
    rows = [*zip(*(columns[name] for name in names), strict=True)]
    rows = [names] * header + [rows[row] for row in random.permutation(len(rows))]
    form = '"{}"' if dress.quoted else "{}"
    lines = [dress.separator.join(map(form.format, row)) for row in rows]
    lines.insert(random.integers(len(lines) + 1), dress.comment)
    path.write_text("\n".join([dress.preamble, *lines]).strip() + "\n", newline=dress.line_end)
    return names


@pytest.mark.parametrize(
    "headers", [USUAL, [("user", "friend")], [None]], ids=["usual", "other", "none"]
)
@settings(max_examples=20, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(
    spelling=st.sampled_from(SPELLINGS),
    choice=st.integers(0, 3),
    extras=st.sampled_from([[5], [2, 12], [12], []]),
    ends_first=st.booleans(),
    with_id=st.sampled_from([True, True, True, False]),
    dresses=st.tuples(DRESSES, DRESSES),
)
def test_the_graph_or_a_refusal_that_names_its_cause(
    tmp_path_factory, headers, spelling, choice, extras, ends_first, with_id, dresses
):
    nodes, edges = (tmp_path_factory.getbasetemp() / name for name in ("nodes.txt", "edges.txt"))
    ids = [spelling.format(node) for node in range(COUNT)]
    write(nodes, {"id": ids, "size": SIZES, "kids": np.arange(COUNT) % 3}, dresses[0], header=True)
    ends = headers[choice % len(headers)]
    source, target = ends or ("source", "target")
    columns = {source: [ids[a] for a, _ in EDGES], target: [ids[b] for _, b in EDGES]}
    for number, values in enumerate(extras):
        columns[f"extra{number}"] = np.random.default_rng(number).integers(values, size=len(EDGES))
    # Only names can tell a source from a target, or an end from a column that looks like one.
    keep_first = 2 if ends is None or (ends_first and ends not in USUAL) else 0
    names = write(edges, columns, dresses[1], header=ends is not None, keep_first=keep_first)

    def read(**options):
        with warnings.catch_warnings(action="ignore"):
            graph = dgl_fair.read_graph(nodes, edges, **options)
        node = [ids.index(str(name)) for name in graph.ids]
        assert sorted(node) == list(range(COUNT))
        np.testing.assert_allclose(
            graph.features[:, [*graph.schema.features].index("size")], SIZES[node], 1e-6
        )
        assert {(node[a], node[b]) for a, b in edge_set(graph)} == {
            pair for a, b in EDGES for pair in ((a, b), (b, a))
        }

    causes = ["--id"] * (not with_id) + ["--source"] * (ends not in USUAL and bool(extras))
    try:
        read(id="id" if with_id else None)
        message = None
    except dgl_fair.InputError as error:
        message = str(error)
    if message is not None:
        assert causes, message
        assert re.search("|".join(causes), message)
        read(id="id", source=names.index(source) + 1, target=names.index(target) + 1)
