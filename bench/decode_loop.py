"""Decodes tokens with a small random transformer, one CUDA graph a token.

usage: decode_loop.py [STEPS]. A step is one token. Prints the median time of a step.
"""

import statistics
import sys
import time

import torch
from torch import nn
from torch.nn import functional

WIDTH, HEADS, HIDDEN, LAYERS, WORDS, BATCH, CONTEXT = 2048, 16, 5632, 8, 32000, 8, 1024


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.before_attention, self.before_mlp = nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH, bias=False)
        self.up = nn.Linear(WIDTH, 2 * HIDDEN, bias=False)
        self.down = nn.Linear(HIDDEN, WIDTH, bias=False)
        self.keys = nn.Buffer(torch.randn(BATCH, HEADS, CONTEXT, WIDTH // HEADS))
        self.values = nn.Buffer(torch.randn_like(self.keys))

    def forward(self, x: torch.Tensor, position: torch.Tensor) -> torch.Tensor:
        heads = self.qkv(self.before_attention(x)).view(BATCH, 3, HEADS, 1, -1)
        query, key, value = heads.unbind(1)
        self.keys.index_copy_(2, position, key)
        self.values.index_copy_(2, position, value)
        attended = functional.scaled_dot_product_attention(query, self.keys, self.values)
        x = x + self.out(attended.reshape(BATCH, WIDTH))
        gate, up = self.up(self.before_mlp(x)).chunk(2, dim=-1)
        return torch.add(x, self.down(functional.silu(gate) * up))


@torch.inference_mode()
def main(steps: int) -> None:
    torch.manual_seed(0)
    torch.set_default_device("cuda")
    torch.set_default_dtype(torch.bfloat16)
    embedding, head = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WORDS, bias=False)
    layers = [Layer() for _ in range(LAYERS)]
    tokens, position = torch.zeros(BATCH, dtype=torch.long), torch.zeros(1, dtype=torch.long)

    def decode() -> None:
        x = embedding(tokens)
        for layer in layers:
            x = layer(x, position)
        tokens.copy_(head(x).argmax(dim=-1))
        position.add_(1).remainder_(CONTEXT)

    decode()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        decode()
    times = []
    for _ in range(steps):
        start = time.perf_counter()
        graph.replay()
        tokens.tolist()
        times.append(time.perf_counter() - start)
    print(f"median step {statistics.median(times) * 1e3:.4f} ms")
    print(f"mean step {statistics.mean(times[len(times) // 10 :]) * 1e3:.4f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
