"""PyTorch and Triton calls with a flaw that their caller can mend, and the same calls mended.

Each is in an NVTX range of its own. Profile with --profile-from-start off.
"""

from collections.abc import Callable

import torch
import triton
import triton.language as tl
from torch.nn import functional


@triton.jit
def scale(source, target, stride: tl.constexpr, block: tl.constexpr):
    index = tl.program_id(0) * block + tl.arange(0, block)
    values = tl.load(source + index * stride)  # The load.
    tl.store(target + index, 2 * values)


def calls() -> dict[str, Callable[[], object]]:
    def matrix(rows: int, columns: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
        return torch.randn(rows, columns, device="cuda", dtype=dtype)

    def product(x: torch.Tensor, precision: str) -> None:
        torch.set_float32_matmul_precision(precision)
        torch.mm(x, x)

    def scaled(stride: int, block: int, warps: int) -> None:
        scale[(target.numel() // block,)](wide, target, stride, block, num_warps=warps)

    tokens, odd, padded = matrix(4096, 768), matrix(50257, 768), matrix(50304, 768)
    square, wide = matrix(4096, 4096, torch.float32), matrix(8192, 8192, torch.float32)
    target = torch.empty(1 << 24, device="cuda")
    heads = matrix(8192, 4096).view(32, 32, 512, 64)
    return {
        "odd_product": lambda: functional.linear(tokens, odd),
        "padded_product": lambda: functional.linear(tokens, padded),
        "fp32_product": lambda: product(square, "highest"),
        "tf32_product": lambda: product(square, "high"),
        "transposing_copy": lambda: wide.t().contiguous(),
        "plain_copy": lambda: wide * 2,
        "short_attention": lambda: functional.scaled_dot_product_attention(heads, heads, heads),
        "triton_strided": lambda: scaled(4, 1024, 4),
        "triton_tiny_blocks": lambda: scaled(1, 32, 1),
        "triton_plain": lambda: scaled(1, 1024, 4),
    }


def main() -> None:
    named = calls()
    for call in named.values():
        call()
    torch.cuda.synchronize()
    torch.cuda.profiler.start()
    for name, call in named.items():
        with torch.cuda.nvtx.range(name):
            call()
    torch.cuda.synchronize()
    torch.cuda.profiler.stop()


if __name__ == "__main__":
    main()
