"""PyTorch's everyday kernels on large tensors. Profile with --profile-from-start off."""

import torch
from torch.nn import functional


def main() -> None:
    x = torch.randn(8192, 8192, device="cuda")
    y = torch.randn_like(x)
    half = x.bfloat16()
    heads = half.view(16, 16, 2048, 128)
    torch.cuda.synchronize()

    torch.cuda.profiler.start()
    torch.add(x, y)
    torch.add(x, y[0])
    torch.relu(half)
    functional.gelu(half)
    torch.sin(x)
    x.double()
    torch.softmax(x, dim=1)
    torch.softmax(half, dim=1)
    torch.softmax(x.view(-1, 512), dim=1)
    functional.layer_norm(x, (8192,))
    functional.dropout(x, 0.1)
    torch.sum(x, dim=1)
    torch.sum(x, dim=0)
    torch.mv(x.view(-1, 2048), y[0, :2048])
    torch.mm(half[:64], half)
    functional.scaled_dot_product_attention(heads, heads, heads)
    torch.cuda.synchronize()
    torch.cuda.profiler.stop()


if __name__ == "__main__":
    main()
