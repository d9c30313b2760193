"""Run by test_commands.py in a process of its own, since it loads the stand-in driver."""

import ctypes
import itertools

import pytest

import kanalyze

cuda = ctypes.CDLL("libcuda.so.1")
context, module, kernel, words = (ctypes.c_void_p() for _ in range(4))
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuModuleLoadData(ctypes.byref(module), b"any text will do")
cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"kanalyze_trial")
cuda.cuMemAlloc_v2(ctypes.byref(words), ctypes.c_size_t(4096))
calls = itertools.count()


def launch(*grids):
    next(calls)
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(words))
    for grid in grids:
        assert cuda.cuLaunchKernel(kernel, grid, 1, 1, 32, 1, 1, 0, None, arguments, None) == 0


launch(1)
for _ in range(2):
    before = next(calls)
    launches = kanalyze.measure(lambda: launch(3, 5), metrics="stand_in__grid.max").launches
    assert list(launches["counters.stand_in__grid.max"]) == [3, 5]
    assert list(launches["grid"]) == [[3, 1, 1], [5, 1, 1]]
    assert next(calls) - before - 1 == 2 + launches["passes"][0] > 3

grids, divisors = itertools.count(1), itertools.count(3, -1)
with pytest.raises(kanalyze.ProfileError, match="other kernels in one call"):
    kanalyze.measure(lambda: launch(next(grids)))
with pytest.raises(ZeroDivisionError):  # In the second pass.
    kanalyze.measure(lambda: (launch(1), 1 / next(divisors)))
with pytest.raises(kanalyze.ProfileError, match="no kernel"):
    kanalyze.measure(launch)
with pytest.raises(kanalyze.ProfileError, match="kanalyze_trial"):
    kanalyze.measure(lambda: launch(1), kernel="gemm")
assert len(kanalyze.measure(lambda: launch(1), set="quick").launches) == 1
