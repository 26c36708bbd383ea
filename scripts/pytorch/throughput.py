"""Prints how many samples a second PyTorch trains: CONFIG ROWS COLUMNS CHANNELS OUTPUTS THREADS SECONDS DEVICE"""

import sys
import time
import tomllib
from pathlib import Path

import torch
from network import Network

BATCH = 64
SAMPLES = 2048


def main(config: str, *rest: str) -> None:
    (rows, cols, channels, outputs, threads), seconds, device = map(int, rest[:5]), float(rest[5]), rest[6]
    torch.set_num_threads(threads)
    torch.backends.cudnn.benchmark = True
    layers = tomllib.loads(Path(config).read_text())["network"]["layers"]
    network = Network(layers, (rows, cols, channels), outputs, exact=False).to(device, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), lr=1e-3, weight_decay=0.1, fused=True)
    # The batches are ready and scaled, so only steps are timed.
    inputs = network.input(torch.rand(SAMPLES, rows, cols, channels, device=device)).split(BATCH)
    truths = torch.randint(2, (SAMPLES, outputs), device=device).float().split(BATCH)

    def epoch() -> float:
        for x, y in zip(inputs, truths):
            optimiser.zero_grad()
            loss = torch.nn.functional.binary_cross_entropy_with_logits(network.logits(x), y)
            loss.backward()
            optimiser.step()
        loss.item()
        return time.perf_counter()

    start, epochs = epoch(), 1
    while (elapsed := epoch() - start) < seconds:
        epochs += 1
    print(epochs * SAMPLES / elapsed)


if __name__ == "__main__":
    main(*sys.argv[1:])
