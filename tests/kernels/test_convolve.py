import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dgl_fair.kernels import reference
from dgl_fair.kernels.checks import difference, moved, random_gather
from dgl_fair.kernels.convolve import convolve, update
from dgl_fair.kernels.gather import Gather
from tests.helpers import relative_error

#: Sources, destinations, width and hidden: around the edges of vectors and tiles.
SHAPES = [(1, 1, 1, 1), (40, 7, 13, 5), (150, 101, 65, 17), (60, 35, 270, 130)]


def test_the_reference_is_a_weighted_mean():
    table = torch.tensor([[[1.0], [10.0], [100.0]]])
    structure = torch.tensor([0, 2, 2]), torch.tensor([1, 2]), torch.tensor([0, 1])
    gather = Gather(*structure, True, edge_weight=torch.tensor([1.0, 2.0]))
    assert reference.aggregate(table, gather).tolist() == [[[1, 105], [10, 0]]]


def error(device, sources, count, width, hidden, *, concat, views=1, tables=1, fixed=False):
    gather = random_gather(sources, count, width, views, concat)
    table = torch.randn(tables, sources, width)
    inputs = [
        torch.randn(width * (1 + concat), hidden),
        torch.randn(hidden),
        *[table] * (not fixed),
    ]

    def op(weight, bias, given=table):
        return convolve(given.to(weight), moved(gather, weight), weight, bias, relu=hidden > 1)

    return difference(op, inputs, device)


@pytest.mark.parametrize("concat", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_one_view(device, shape, concat):
    assert error(device, *shape, concat=concat) < 1e-5


@pytest.mark.parametrize("concat", [False, True])
@pytest.mark.parametrize(("tables", "fixed"), [(1, True), (1, False), (3, False)])
def test_three_views(device, concat, tables, fixed):
    assert (
        error(device, 120, 101, 37, 19, concat=concat, views=3, tables=tables, fixed=fixed) < 1e-5
    )


@pytest.mark.parametrize("concat", [False, True])
def test_a_view_that_differs_by_noise_alone(device, concat):
    gather, table = random_gather(120, 101, 37, 3, concat), torch.randn(1, 120, 37)
    gather.scale[1], gather.shift[1], gather.noise[1] = (
        gather.scale[0],
        gather.shift[0],
        table[0, 0],
    )

    def op(weight, bias):
        return convolve(table.to(weight), moved(gather, weight), weight, bias, relu=True)

    assert difference(op, [torch.randn(37 << concat, 19), torch.randn(19)], device) < 1e-5


@pytest.mark.parametrize("edge", [0, 127, 128, 300, -1])
def test_one_dropped_edge_among_many(edge):
    gather, table = random_gather(120, 301, 8, 2, True), torch.randn(1, 120, 8)
    gather.keep.fill_(True)[1, edge] = False

    def op(weight, bias):
        return convolve(table.to(weight), moved(gather, weight), weight, bias, relu=True)

    assert difference(op, [torch.randn(16, 19), torch.randn(19)], torch.device("cpu")) < 1e-5


@given(
    st.tuples(st.integers(1, 300), st.integers(1, 300), st.integers(1, 300), st.integers(2, 200)),
    st.booleans(),
    st.sampled_from([1, 2, 3]),
    st.booleans(),
)
def test_any_shape(shape, concat, views, fixed):
    assert error(torch.device("cpu"), *shape, concat=concat, views=views, fixed=fixed) < 1e-4


@pytest.mark.parametrize("relu", [False, True])
def test_update(device, relu):
    inputs = [torch.randn(2, 67, 33), torch.randn(33, 70), torch.randn(70)]
    assert difference(lambda *given: update(*given, relu=relu), inputs, device) < 1e-5


def test_a_bfloat16_table_is_summed_in_float32(device):
    gather, table = random_gather(50, 40, 70, 1, True), torch.randn(1, 50, 70).bfloat16()
    weight, bias = torch.randn(140, 9).to(device), torch.randn(9).to(device)
    rounded, widened = (
        convolve(t.to(device), moved(gather, weight), weight, bias, relu=False)
        for t in (table, table.float())
    )
    assert relative_error(rounded, widened) < 1e-6


def test_a_slice_of_padded_rows_is_read_in_place_without_its_padding(device):
    gather, wide = random_gather(50, 40, 70, 3, True), torch.randn(1, 50, 80)
    wide[..., 70:] = torch.nan
    inputs = [torch.randn(140, 9), torch.randn(9)]

    def op(weight, bias):
        return convolve(wide.to(weight)[..., :70], moved(gather, weight), weight, bias, relu=False)

    assert difference(op, inputs, device) < 1e-5


def test_rows_past_two_to_the_31_elements(device, tmp_path):
    rows, width = 2**25 + 3, 64
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(2 * rows * width)
    table = torch.from_file(str(tmp_path / "sparse"), True, rows * width, dtype=torch.bfloat16)
    table = table.view(1, rows, width)
    table[0, -2], table[0, -1] = 2, 3
    weight, last = torch.ones(width, 1, device=device), torch.tensor([rows - 1]).int()
    gather = moved(Gather(torch.tensor([0, 1]), last - 1, last, False), weight)
    assert convolve(table.to(device), gather, weight, weight[0], relu=False).item() == 5 * width + 1


def test_a_wrong_width_is_refused():
    with pytest.raises(ValueError, match="take 4 columns, but the input gives 3"):
        update(torch.ones(2, 3), torch.ones(4, 1), torch.ones(1), relu=False)
