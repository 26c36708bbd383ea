"""A sharpbit network as a PyTorch module, whose state_dict has the names of a sharpbit checkpoint."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Pair = tuple[int, int]
Shape = tuple[int, int, int]  # Rows, columns and channels. A series has one column.


class Conv(nn.Conv2d):
    """A convolution and its batch norm. Each side becomes ceil(side / stride).

    sharpbit puts an odd pixel of padding at the end, which costs PyTorch a copy. Without `exact`, it goes at both ends.
    """

    def __init__(self, shape: Shape, channels: int, kernel: Pair, stride: Pair, exact: bool, groups: int = 1) -> None:
        sides = [math.ceil(side / step) for side, step in zip(shape, stride)]
        totals = [max((out - 1) * step + size - side, 0) for out, step, size, side in zip(sides, stride, kernel, shape)]
        rows, cols = ((total + (not exact)) // 2 for total in totals)
        super().__init__(shape[2], channels, kernel, stride, (rows, cols), groups=groups, bias=False)
        self.odd = (0, totals[1] % 2 * exact, 0, totals[0] % 2 * exact)
        self.norm = nn.BatchNorm2d(channels)
        self.shape: Shape = (sides[0], sides[1], channels)

    def forward(self, x: Tensor, relu: bool = True) -> Tensor:
        y = self.norm(super().forward(functional.pad(x, self.odd) if any(self.odd) else x))
        return y.relu_() if relu else y


class Residual(nn.Module):
    def __init__(self, shape: Shape, channels: int, kernel: Pair, stride: Pair, exact: bool) -> None:
        super().__init__()
        self.first = Conv(shape, channels, kernel, stride, exact)
        self.shape = self.first.shape
        self.second = Conv(self.shape, channels, kernel, (1, 1), exact)
        self.shortcut = None if self.shape == shape else Conv(shape, channels, (1, 1), stride, exact)

    def forward(self, x: Tensor) -> Tensor:
        shortcut = x if self.shortcut is None else self.shortcut(x, relu=False)
        return (self.second(self.first(x), relu=False) + shortcut).relu_()


def flattened(x: Tensor) -> Tensor:
    """By row, column and channel."""
    return x.permute(0, 2, 3, 1).flatten(1) if x.dim() == 4 else x


class Dense(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(flattened(x)).relu_()


def make_layer(layer: dict[str, Any], shape: Shape, is_series: bool, exact: bool) -> tuple[nn.Module, Shape]:
    def pair(extent: int | list[int]) -> Pair:
        return (extent, 1 if is_series else extent) if isinstance(extent, int) else (extent[0], extent[1])

    kernel, stride = pair(layer.get("kernel", 3)), pair(layer.get("stride", 1))
    module: Conv | Residual
    match layer["kind"]:
        case "conv":
            module = Conv(shape, layer["channels"], kernel, stride, exact)
        case "depthwise":
            module = Conv(shape, shape[2], kernel, stride, exact, groups=shape[2])
        case "residual":
            module = Residual(shape, layer["channels"], kernel, stride, exact)
        case "dense":
            return Dense(math.prod(shape), layer["units"]), (1, 1, layer["units"])
        case "max-pool":
            kernel, stride = (pair(layer.get(own, layer.get(other, 2))) for own, other in [("kernel", "stride"), ("stride", "kernel")])
            rows, cols = ((side - size) // step + 1 for side, size, step in zip(shape, kernel, stride))
            return nn.MaxPool2d(kernel, stride), (rows, cols, shape[2])
        case "global-max":
            return nn.MaxPool2d(shape[:2]), (1, 1, shape[2])
        case "global-average":
            return nn.AdaptiveAvgPool2d(1), (1, 1, shape[2])
        case other:
            raise ValueError(f"sharpbit has no layer {other!r}")
    return module, module.shape


class Scaling(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(channels))
        self.std = nn.Buffer(torch.ones(channels))

    def forward(self, readings: Tensor) -> Tensor:
        """From (samples, rows, columns, channels) to what the layers take."""
        return ((readings - self.mean) / self.std).permute(0, 3, 1, 2)


class Network(nn.Module):
    """The `layers` of a configuration's [network] for inputs of this shape, with a linear head."""

    def __init__(self, layers: list[dict[str, Any]], shape: Shape, outputs: int, exact: bool = True) -> None:
        super().__init__()
        self.input, self.layers, is_series = Scaling(shape[2]), nn.Sequential(), shape[1] == 1
        for layer in layers:
            module, shape = make_layer(layer, shape, is_series, exact)
            self.layers.append(module)
        self.head = nn.ModuleDict({"logits": nn.Linear(math.prod(shape), outputs)})

    def logits(self, scaled: Tensor) -> Tensor:
        return self.head["logits"](flattened(self.layers(scaled)))

    def forward(self, readings: Tensor) -> Tensor:
        return self.logits(self.input(readings))
