"""Seeded random int8 networks of the common layers."""

import math
import random
from collections.abc import Callable

import numpy as np

from writer import Tensor, Writer

CHANNELS = [1, 2, 3, 4, 5, 8, 12, 17]


class Random(Writer):
    def __init__(self, seed: int) -> None:
        super().__init__()
        self.pick, self.rng = random.Random(seed).choice, np.random.default_rng(seed)
        # Scales that are powers of two give many ties.
        self.round = seed % 4 == 0

    def near(self, scale: float) -> float:
        scale *= self.rng.uniform(0.6, 1.6)
        return 2.0 ** round(math.log2(scale)) if self.round else scale

    def output(self, dims: list[int], scale: float, function: int = 0) -> Tensor:
        zero = self.pick([-128, -128, -20] if function in (1, 3) else [0, -128, int(self.rng.integers(-90, 90))])
        return self.tensor(dims, self.near(scale), zero)

    def window(self, x: Tensor, size: list[int]) -> tuple[list[int], dict[str, int]]:
        stride = [self.pick([1, 1, 1, 2, 3])] * 2 if self.pick([0, 1]) else [self.pick([1, 2]), 1]
        valid = self.pick([0, 0, 1]) and all(side >= own for side, own in zip(x.dims[1:], size))
        sides = [-((valid * (own - 1) - side) // step) for side, own, step in zip(x.dims[1:], size, stride)]
        return sides, {"padding": int(valid), "strideH": stride[0], "strideW": stride[1]}

    def weighted(self, name: str, options: str, x: Tensor, shape: list[int], dims: list[int], **fields: int) -> Tensor:
        axis, function = 3 * (name == "DEPTHWISE_CONV_2D"), self.pick([0, 0, 1, 1, 1, 2, 3])
        channels, reach = shape[axis], self.pick([1, 127, 127, 127, 127])
        weights = self.rng.integers(-reach, reach + 1, shape)
        weights.flat[0] = self.pick([-128, 0, 1, 1, 1, 1])
        spread = reach * math.sqrt(weights.size / channels)
        scales = np.array([self.near(0.04 / x.scale / spread) for _ in range(self.pick([1, channels, channels]))])
        biases = self.rng.normal(0, 20 * spread, channels)
        if len(scales) > 2:
            # Pruned channels look like this.
            scales[-1], biases[-1] = self.pick([(scales[-1], biases[-1]), (1e-9, 2**30), (1e-14, -(2**30))])
        inputs = [x, self.constant(weights, scales, "INT8", axis), self.constant(biases, scales * x.scale)]
        y = self.output([*dims, channels], 0.04, function)
        return self.operator(name, inputs, y, options, fusedActivationFunction=function, **fields)

    def conv(self, x: Tensor, depthwise: bool = False) -> Tensor:
        size = self.pick([[3, 3], [3, 3], [1, 1], [self.pick([1, 2, 4]), self.pick([1, 2, 5])]])
        dilation = self.pick([[1, 1]] * 6 + [[2, 1], [2, 3]])
        sides, fields = self.window(x, [(own - 1) * by + 1 for own, by in zip(size, dilation)])
        fields |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
        if not depthwise:
            shape = [self.pick(CHANNELS), *size, x.dims[3]]
            return self.weighted("CONV_2D", "Conv2D", x, shape, [1, *sides], **fields)
        fields["depthMultiplier"] = self.pick([1, 1, 2, 3]) if x.dims[3] < 20 else 1
        shape = [1, *size, x.dims[3] * fields["depthMultiplier"]]
        return self.weighted("DEPTHWISE_CONV_2D", "DepthwiseConv2D", x, shape, [1, *sides], **fields)

    def depthwise(self, x: Tensor) -> Tensor:
        return self.conv(x, True)

    def dense(self, x: Tensor) -> Tensor:
        size = self.pick([x.dims[3], math.prod(x.dims), math.prod(x.dims)])
        rows = math.prod(x.dims) // size
        y = self.weighted("FULLY_CONNECTED", "FullyConnected", x, [self.pick(CHANNELS), size], [rows])
        return self.reshape(y, [1, rows, 1, y.dims[1]])

    def add(self, x: Tensor) -> Tensor:
        shape, function = [x.dims[3], 3, 3, x.dims[3]], self.pick([0, 1, 3])
        other = self.weighted("CONV_2D", "Conv2D", x, shape, x.dims[:3], strideH=1, strideW=1)
        operands = self.pick([[x, other], [other, x], [other, other]])
        if self.pick([0, 0, 1]):
            y = self.output(x.dims, 40 * (x.scale + other.scale) ** 2, 1)
            return self.operator("SQUARED_DIFFERENCE", operands, y)
        y = self.output(x.dims, x.scale + other.scale, function)
        return self.operator("ADD", operands, y, "Add", fusedActivationFunction=function)

    def pool(self, x: Tensor) -> Tensor:
        size = self.pick([[2, 2], [3, 3], [1, 4], x.dims[1:3] if math.prod(x.dims[:3]) < 500 else [3, 2]])
        sides, fields = self.window(x, size)
        fields |= {"filterHeight": size[0], "filterWidth": size[1], "fusedActivationFunction": self.pick([0, 0, 1, 3])}
        y = self.tensor([1, *sides, x.dims[3]], x.scale, x.zero)
        return self.operator(self.pick(["AVERAGE_POOL_2D", "MAX_POOL_2D"]), [x], y, "Pool2D", **fields)

    def mean(self, x: Tensor) -> Tensor:
        axes = self.pick([[1, 2], [2, 1], [1], [2], [-1]])
        dims = [1 if axis in axes or axis - 4 in axes else side for axis, side in enumerate(x.dims)]
        y = self.pick([self.tensor(dims, x.scale, x.zero), self.tensor(dims, self.near(x.scale / 2), x.zero)])
        return self.operator("MEAN", [x, self.constant(axes)], y, "Reducer", keepDims=True)

    def pad(self, x: Tensor) -> Tensor:
        amounts = [[0, 0]] + [self.pick([[0, 0], [0, 1], [1, 1], [3, 2]]) for _ in range(3)]
        y = self.tensor([side + sum(own) for side, own in zip(x.dims, amounts)], x.scale, x.zero)
        return self.operator("PAD", [x, self.constant(amounts)], y)

    def reshape(self, x: Tensor, dims: list[int] | None = None) -> Tensor:
        dims = dims or [1, *self.rng.permutation(x.dims[1:]).tolist()]
        return self.operator("RESHAPE", [x, self.constant(dims)], self.tensor(dims, x.scale, x.zero))

    def pointwise(self, x: Tensor) -> Tensor:
        name = self.pick(["QUANTIZE", "RELU", "RELU6", "LOGISTIC", "SOFTMAX"])
        y = self.tensor(x.dims, 1 / 256, -128) if name in ("LOGISTIC", "SOFTMAX") else self.output(x.dims, x.scale)
        if name == "SOFTMAX":
            return self.operator(name, [x], y, "Softmax", beta=self.pick([1.0, 1.0, 0.3, 8.0]))
        return self.operator(name, [x], y)

    def list_layers(self) -> list[Callable[[Tensor], Tensor]]:
        frequent = [self.conv] * 3 + [self.depthwise] * 2 + [self.pool] * 2 + [self.pointwise] * 2
        return [*frequent, self.dense, self.add, self.mean, self.pad, self.reshape]

    def network(self) -> Tensor:
        dims = [1, self.pick([1, 2, 5, 8, 13]), self.pick([1, 3, 6, 11]), self.pick([1, 1, 2, 3, 8])]
        kind = self.pick(["INT8", "INT8", "UINT8", "FLOAT32"])
        if kind == "INT8":
            x = self.output(dims, 0.04)
        else:
            given = self.tensor(dims, self.near(0.04) * (kind == "UINT8"), 128, kind)
            x = self.operator("QUANTIZE", [given], self.output(dims, 0.04))
        for _ in range(self.pick([1, 2, 3, 4])):
            x = self.pick(self.list_layers())(x)
        if kind == "INT8":
            return x
        if kind == "UINT8":
            return self.operator("QUANTIZE", [x], self.tensor(x.dims, x.scale, x.zero + 128, kind))
        return self.operator("DEQUANTIZE", [x], self.tensor(x.dims, kind=kind))
