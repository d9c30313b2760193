"""cuBLAS and PyTorch kernels with many different limits, for checking `kanalyze project`.

Each operation runs once to warm up, and once between cudaProfilerStart and cudaProfilerStop.
"""

from collections.abc import Callable

import torch
from torch.nn import functional


def random(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype)


def operations() -> list[Callable[[], object]]:
    half = torch.bfloat16
    square, wide = random(4096, 4096, dtype=half), random(8192, 8192, dtype=half)
    tokens = random(16, 8192, dtype=half)
    single, double = random(2048, 2048), random(2048, 2048, dtype=torch.float64)
    x, y, vector = random(8192, 4096), random(8192, 4096), random(4096)
    heads = random(4, 16, 2048, 64, dtype=half)
    images = random(32, 64, 112, 112)
    rows = torch.randint(8192, (16384,), device="cuda")
    return [
        lambda: square @ square,
        lambda: tokens @ wide.T,
        lambda: single @ single,
        lambda: double @ double,
        lambda: x @ vector,
        lambda: x + y,
        lambda: functional.gelu(wide),
        lambda: x.to(half),
        lambda: x.T.contiguous(),
        lambda: x.sum(dim=1),
        lambda: x.softmax(dim=1),
        lambda: x.cumsum(dim=1),
        lambda: functional.layer_norm(x, (4096,)),
        lambda: functional.dropout(x, 0.1),
        lambda: functional.embedding(rows, x),
        lambda: functional.max_pool2d(images, 2),
        lambda: functional.scaled_dot_product_attention(heads, heads, heads),
    ]


def main() -> None:
    torch.manual_seed(0)
    steps = operations()
    for step in steps:
        step()
    torch.cuda.synchronize()
    torch.cuda.cudart().cudaProfilerStart()
    for step in steps:
        step()
    torch.cuda.synchronize()
    torch.cuda.cudart().cudaProfilerStop()


if __name__ == "__main__":
    main()
