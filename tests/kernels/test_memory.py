import numpy as np

from dgl_fair.kernels.memory import empty, empty_array
from dgl_fair.kernels.pages import allocate


def test_a_buffer_is_reused_only_once_no_view_of_it_is_left():
    first = empty(300, 300)
    address, view = first.data_ptr(), first[1:]
    del first
    second = empty(300, 300)
    assert second.data_ptr() != address
    del view
    assert empty(300, 300).data_ptr() == address


def test_a_slice_of_an_array_keeps_its_buffer():
    kept = empty_array(300, 300)[1:]
    assert not np.shares_memory(kept, empty_array(300, 300))


def test_large_spilled_arrays_live_in_a_file():
    assert isinstance(allocate((1 << 22,), np.float32, spill=True), np.memmap)
    assert allocate((100,), np.float32, spill=True).ctypes.data % 64 == 0
