"""marked_program's counterpart in Python. It prints "GRID LINE" for each place that launches."""

import ctypes
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

cuda = ctypes.CDLL("libcuda.so.1")
context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuModuleLoadData(ctypes.byref(module), Path(sys.argv[1]).read_bytes())
cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"in_struct")
arguments = ctypes.create_string_buffer(64)
parameters = (ctypes.c_void_p * 1)(ctypes.addressof(arguments))

# A synthetic torch.nn.Module, known by its file's name.
package: "dict[str, object]" = {"cuda": cuda, "kernel": kernel, "parameters": parameters}
SOURCE = """
import sys
def launch(grid):
    assert cuda.cuLaunchKernel(kernel, grid, 1, 1, 32, 1, 1, 0, None, parameters, None) == 0
    print(grid, sys._getframe(1).f_lineno)
class Module:
    def _wrapped_call_impl(self, *rest):
        return self.forward(*rest)
    __call__ = _wrapped_call_impl
"""
exec(compile(SOURCE, "/synthetic/site-packages/torch/nn/modules/module.py", "exec"), package)
launch, Module = package["launch"], package["Module"]


class Attention(Module):
    def forward(self, grid: int) -> None:
        launch(grid)


class Mlp(Attention):
    pass


class Block(Module):
    def forward(self) -> None:
        for grid, part in ((2, Attention()), (3, Mlp())):
            part(grid)


def größe() -> "Iterator[None]":
    yield launch(4)


def on_thread() -> None:
    cuda.cuCtxSetCurrent(context)
    launch(5)


for _ in range(3):
    launch(1)
    Block()()
    list(größe())
thread = threading.Thread(target=on_thread)
thread.start()
thread.join()
cuda.cuCtxSynchronize()
