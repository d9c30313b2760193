"""Prints the host's time for one of PyTorch's launches, from inside a few nested modules."""

import statistics
import time

import torch
from torch import nn

BATCHES, BATCH = 201, 100

model = nn.Sequential(*(nn.Sequential(nn.Sequential(nn.Tanh())) for _ in range(BATCH)))
data = torch.zeros(32, device="cuda", requires_grad=True)
times = []
for _ in range(BATCHES):
    start = time.perf_counter()
    result = model(data)
    times.append(time.perf_counter() - start)
    torch.cuda.synchronize()
print(f"launch_us {statistics.median(times) / BATCH * 1e6:.3f}")
