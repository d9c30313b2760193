"""PyTorch work whose origins are known. It prints "line_NAME LINE" for each marked line."""

import sys

import torch
from torch import nn


def at(name, value):
    print(f"line_{name} {sys._getframe(1).f_lineno}")
    return value


class Twice(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x * 2

    @staticmethod
    def backward(_, gradient):
        return at("custom_backward", gradient.exp())


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(256, 256, bias=False)

    def forward(self, x):
        x = at("linear", self.linear(x))
        x = at("tanh", x.tanh())
        return Twice.apply(x)


device = sys.argv[1] if sys.argv[1:] else "cuda"
torch.manual_seed(0)
model = nn.Sequential(Block(), Block()).to(device)
data = torch.randn(64, 256, device=device)
for step in range(3):
    with torch.cuda.nvtx.range(f"step {step}"):
        model(data).sum().backward()

if device == "cuda":
    graph = torch.cuda.CUDAGraph()
    data.sin()
    with torch.cuda.graph(graph), torch.cuda.nvtx.range("captured"):
        data = at("captured", data.cos())
    for _ in range(4):
        graph.replay()
print("checksum", data.sum().item())
