"""The PyTorch training loop that replay.py times. Profiling starts after a warm-up."""

import zlib

import torch  # type: ignore[import-not-found, unused-ignore]

WARM_UP_STEPS = 3
STEPS = 40


def main() -> None:
    torch.manual_seed(1)
    model = torch.nn.Sequential(
        torch.nn.Linear(1024, 1024),
        torch.nn.GELU(),
        torch.nn.Linear(1024, 1024),
        torch.nn.GELU(),
        torch.nn.Linear(1024, 16),
    ).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    batches = [(torch.randn(256, 1024), torch.randn(256, 16)) for _ in range(4)]
    losses = []
    for step in range(WARM_UP_STEPS + STEPS):
        if step == WARM_UP_STEPS:
            torch.cuda.profiler.start()
        inputs, targets = batches[step % len(batches)]
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(inputs.cuda()), targets.cuda())
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    print(f"checksum {zlib.crc32(repr(losses).encode()):08x}")


if __name__ == "__main__":
    main()
