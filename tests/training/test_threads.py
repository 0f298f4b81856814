from threadpoolctl import ThreadpoolController

import dgl_fair
from dgl_fair.training.threads import one_blas_thread

POOLS = ThreadpoolController().select(threading_layer="pthreads")


def threads():
    return {pool["num_threads"] for pool in POOLS.info()}


def test_a_fit_holds_numpy_to_one_thread_and_gives_the_others_back(small):
    seen = []
    with POOLS.limit(limits=2):
        model = dgl_fair.FairNodeClassifier(epochs=1)
        model.fit(small, callback=lambda _: seen.append(threads()))
        assert (seen, threads()) == ([{1}], {2})


def test_fits_that_overlap_may_end_in_any_order():
    first, second = one_blas_thread(), one_blas_thread()
    with POOLS.limit(limits=2):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}
