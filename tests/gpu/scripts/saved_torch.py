"""Launches to save: `saved_torch.py CASE`. Each is the first of its kernel."""

import sys

import torch

torch.manual_seed(0)
a = torch.randn(2048, 2048, device="cuda", dtype=torch.bfloat16)
if sys.argv[1] == "product":
    result = a @ a.T
elif sys.argv[1] == "graph":
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.graph(graph, stream=stream):
        result = torch.softmax(a.float() * 2, 1) + 1
    graph.replay()
else:
    import triton_scale

    result = getattr(triton_scale, sys.argv[1])(a.float())
print("checksum", result.double().sum().item())
