"""The PyTorch end of tests/suite/pytorch.rs: MODE CONFIG DATA.npz WEIGHTS. It prints the logits and features."""

import json
import sys
import tomllib
from pathlib import Path

import numpy
import torch
from network import Network, flattened
from safetensors.torch import load_file, save_file

mode, config, data, weights = sys.argv[1:]
arrays = numpy.load(data)
x, y = torch.tensor(arrays["x"]).float(), torch.tensor(arrays["y"]).float()
x = x if x.dim() == 4 else x.unsqueeze(2)
torch.manual_seed(0)
torch.set_num_threads(1)
network = Network(tomllib.loads(Path(config).read_text())["network"]["layers"], x.shape[1:], y.shape[1])

if mode == "load":
    network.load_state_dict({name: value for name, value in load_file(weights).items() if not name.startswith("seen.")})
else:
    if arrays["x"].dtype == numpy.uint8:
        network.input.std.fill_(255)
    else:
        network.input.std, network.input.mean = torch.std_mean(x, dim=(0, 1, 2))
    optimiser = torch.optim.AdamW(network.parameters(), lr=0.01)
    for _ in range(60):
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(network(x), y).backward()
        optimiser.step()
    save_file({name: value.contiguous() for name, value in network.state_dict().items()}, weights)

with torch.no_grad():
    features = flattened(network.eval().layers(network.input(x)))
    print(json.dumps({"logits": network(x).flatten().tolist(), "features": features.flatten().tolist()}))
