"""PyTorch loops for steps.py, before and after a flaw is mended.

usage: torch_changes.py before|after SCENARIO... Prints the mean time of a step for each.
"""

import sys
import time
from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional


def time_steps(steps: int, step: Callable[[], object]) -> None:
    for _ in range(3):
        step()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(steps):
        step()
    torch.cuda.synchronize()
    print(f"step_ns {(time.perf_counter() - start) / steps * 1e9:.0f}", flush=True)


def perceptron(width: int, layers: int) -> nn.Module:
    with torch.device("cuda"):
        pairs = [(nn.Linear(width, width), nn.ReLU()) for _ in range(layers)]
    return nn.Sequential(*(module for pair in pairs for module in pair))


def optimiser(mended: bool) -> None:
    model = perceptron(4096, 6)
    adam = torch.optim.AdamW(model.parameters(), fused=mended or None)
    inputs = torch.randn(256, 4096, device="cuda")

    def step() -> None:
        adam.zero_grad()
        model(inputs).sum().backward()
        adam.step()

    time_steps(20, step)


def activation(mended: bool) -> None:
    weights = torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16)
    inputs = torch.randn(16384, 4096, device="cuda", dtype=torch.bfloat16)

    def step() -> torch.Tensor:
        x = inputs @ weights
        if mended:
            return functional.gelu(x, approximate="tanh")
        return 0.5 * x * (1 + torch.tanh(0.79788456 * (x + 0.044715 * x**3)))

    time_steps(30, step)


@torch.no_grad()
def small_model(mended: bool) -> None:
    model, inputs = perceptron(256, 20), torch.randn(32, 256, device="cuda")
    model(inputs)
    graph = torch.cuda.CUDAGraph()
    if mended:
        with torch.cuda.graph(graph):
            model(inputs)
    time_steps(100, graph.replay if mended else lambda: model(inputs))


def logging_loss(mended: bool) -> None:
    model = perceptron(2048, 4)
    sgd = torch.optim.SGD(model.parameters(), lr=1e-4)
    inputs = torch.randn(1024, 2048, device="cuda")
    losses = []

    def step() -> None:
        sgd.zero_grad()
        loss = model(inputs).mean()
        losses.append(loss.detach() if mended else loss.item())
        loss.backward()
        sgd.step()

    time_steps(40, step)


# Held out: no rule was tuned on the next two.


def host_batches(mended: bool) -> None:
    convolution = nn.Conv2d(3, 64, 7, stride=2, device="cuda")
    batch = torch.randn(64, 3, 224, 224, pin_memory=mended)
    time_steps(20, lambda: convolution(batch.cuda()).relu().sum().item())


def emptied_cache(mended: bool) -> None:
    model, inputs = perceptron(2048, 3), torch.randn(8192, 2048, device="cuda")

    def step() -> None:
        model(inputs).sum().backward()
        if not mended:
            torch.cuda.empty_cache()

    time_steps(15, step)


def small_training(mended: bool) -> None:
    model, inputs = perceptron(512, 6), torch.randn(64, 512, device="cuda")
    sgd = torch.optim.SGD(model.parameters(), lr=1e-3)

    def step() -> None:
        sgd.zero_grad()
        model(inputs).square().mean().backward()
        sgd.step()

    graph = torch.cuda.CUDAGraph()
    if mended:
        with torch.cuda.stream(torch.cuda.Stream()):
            step()
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            step()
    time_steps(100, graph.replay if mended else step)


# Only for its step.
def resnet(_: bool) -> None:
    import torchvision

    with torch.device("cuda"):
        model = torchvision.models.resnet50().to(memory_format=torch.channels_last)
        images = torch.randn(128, 3, 224, 224).to(memory_format=torch.channels_last)
        labels = torch.randint(0, 1000, (128,))
    sgd = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def step() -> None:
        sgd.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = functional.cross_entropy(model(images), labels)
        loss.backward()
        sgd.step()

    time_steps(15, step)


TUNED_ON = (optimiser, activation, small_model, logging_loss, small_training, resnet)
SCENARIOS = {f.__name__: f for f in (*TUNED_ON, host_batches, emptied_cache)}

if __name__ == "__main__":
    if sys.argv[1:2] not in (["before"], ["after"]) or not set(sys.argv[2:]) <= set(SCENARIOS):
        sys.exit(f"{__doc__}Scenarios: {' '.join(SCENARIOS)}")
    for name in sys.argv[2:]:
        SCENARIOS[name](sys.argv[1] == "after")
