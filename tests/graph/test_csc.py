import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from dgl_fair.graph.csc import subgraph, to_csc


@given(st.integers(1, 3000), st.integers(0, 5000), st.booleans(), st.integers(1, 3))
def test_edges_and_subgraphs_are_scipys(nodes, edges, directed, chunks):
    random = np.random.default_rng(edges)
    ends = random.integers(nodes, size=(2, edges))
    found = to_csc(map(tuple, np.array_split(ends, chunks, axis=1)), nodes, directed=directed)
    sources, targets = ends[:, ends[0] != ends[1]]
    wanted = csr_array((np.ones(len(sources)), (targets, sources)), shape=(nodes, nodes))
    wanted = wanted if directed else wanted + wanted.T
    kept = np.flatnonzero(random.random(nodes) < 0.5)
    part = subgraph(*found, kept, spill=False)
    for (indptr, indices), matrix in ((found, wanted), (part, wanted[kept][:, kept])):
        matrix.sort_indices()
        assert indptr.tolist() == matrix.indptr.tolist()
        assert indices.tolist() == matrix.indices.tolist()
