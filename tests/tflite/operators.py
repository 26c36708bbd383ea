"""Seeded random int8 networks with the operators that Keras and PyTorch emit between the common layers."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from networks import Random
from writer import Tensor


class RareOperators(Random):
    def list_layers(self) -> list[Callable[[Tensor], Tensor]]:
        arithmetic = [self.add_constant_operand, self.add_constant_operand, self.add_broadcast, self.add_function, self.add_function]
        copies = [self.add_transpose, self.add_slice, self.add_split, self.add_concatenation, self.add_pack, self.add_resize]
        others = [
            self.add_prelu,
            self.add_transposed_conv,
            self.add_bilinear,
            self.add_mirror_pad,
            self.add_depth_move,
            self.add_matrix_product,
        ]
        return [
            *arithmetic,
            *copies,
            *others,
            self.add_inverse_root,
            self.add_extreme,
            self.add_reduction,
            self.add_batched_conv,
            self.conv,
            self.depthwise,
            self.pool,
            self.pad,
        ]

    def create_copy(self, x: Tensor, dims: list[int]) -> Tensor:
        return self.tensor(dims, x.scale, x.zero)

    def add_arithmetic(self, name: str, operands: list[Tensor], dims: list[int]) -> Tensor:
        (a, b), function = operands, self.pick([0, 0, 1, 3])
        y = self.output(dims, 60 * a.scale * b.scale if name == "MUL" else a.scale + b.scale, function)
        return self.operator(name, self.pick([[a, b], [b, a]]), y, name.title(), fusedActivationFunction=function)

    def add_constant_operand(self, x: Tensor) -> Tensor:
        name = self.pick(["ADD", "MUL", "MUL", "SUB", "MAXIMUM", "MINIMUM"])
        if name.startswith(("MAX", "MIN")):
            limit = self.constant([self.rng.integers(-60, 60)], x.scale, "INT8", zero=x.zero)
            return self.operator(name, [x, limit], self.create_copy(x, x.dims))
        dims = self.pick([[1], x.dims[3:], x.dims[3:], x.dims, [x.dims[1], 1, 1]])
        constant = self.constant(self.rng.integers(-128, 128, dims), self.near(0.02), "INT8", zero=self.pick([0, -128, 17]))
        return self.add_arithmetic(name, [x, constant], x.dims)

    def add_broadcast(self, x: Tensor) -> Tensor:
        return self.add_arithmetic(self.pick(["ADD", "MUL", "SUB"]), [x, self.pick([self.mean, self.add_function])(x)], x.dims)

    def add_function(self, x: Tensor) -> Tensor:
        name = self.pick(["ABS", "ELU", "HARD_SWISH", "LEAKY_RELU", "LOGISTIC", "TANH"])
        fixed_scales = {"LOGISTIC": (1 / 256, -128), "TANH": (1 / 128, 0)}
        y = self.tensor(x.dims, *fixed_scales[name]) if name in fixed_scales else self.output(x.dims, x.scale)
        return self.operator(name, [x], y, "LeakyRelu" * (name == "LEAKY_RELU"), alpha=self.pick([0.01, 0.3]))

    def add_reduction(self, x: Tensor) -> Tensor:
        name, axes = self.pick(["REDUCE_MAX", "SUM"]), self.pick([[1, 2], [1], [2], [3]])
        dims = [1 if axis in axes else side for axis, side in enumerate(x.dims)]
        y = self.create_copy(x, dims) if name == "REDUCE_MAX" else self.output(dims, x.scale * math.prod(x.dims) / math.prod(dims))
        return self.operator(name, [x, self.constant(axes)], y, "Reducer", keepDims=True)

    def add_transpose(self, x: Tensor) -> Tensor:
        axes = [0, *self.rng.permutation([1, 2, 3]).tolist()]
        return self.operator("TRANSPOSE", [x, self.constant(axes)], self.create_copy(x, [x.dims[axis] for axis in axes]))

    def add_slice(self, x: Tensor) -> Tensor:
        begins = [int(self.rng.integers(0, (side + 1) // 2)) for side in x.dims]
        if self.pick([0, 1]):
            dims = [side - begin for side, begin in zip(x.dims, begins)]
            return self.operator("SLICE", [x, self.constant(begins), self.constant([1, -1, *dims[2:]])], self.create_copy(x, dims))
        steps, mask = [self.pick([1, 1, 2, -1]) for _ in x.dims], self.pick([0, 2, 13])
        starts = [None if mask >> axis & 1 else begin for axis, begin in enumerate(begins)]
        dims = [len(range(side)[start::step]) for side, start, step in zip(x.dims, starts, steps)]
        inputs = [x, *map(self.constant, [begins, [0] * 4, steps])]
        return self.operator("STRIDED_SLICE", inputs, self.create_copy(x, dims), "StridedSlice", beginMask=mask, endMask=15)

    def add_several_outputs(self, name: str, inputs: list[Tensor], outputs: list[Tensor], options: str, **fields: int) -> Tensor:
        """Returns one of the outputs."""
        self.operator(name, inputs, outputs[0], options, **fields)
        self.graph.operators[-1].outputs = [output.index for output in outputs]
        return self.pick(outputs)

    def add_split(self, x: Tensor) -> Tensor:
        axis = self.pick([1, 2, 3])
        side = x.dims[axis]
        lengths = [side] if side == 1 else [side // 2, side - side // 2]
        parts = [self.create_copy(x, [*x.dims[:axis], length, *x.dims[axis + 1 :]]) for length in lengths]
        if side % 2 == 0:
            return self.add_several_outputs("SPLIT", [self.constant(axis), x], parts, "Split", numSplits=2)
        return self.add_several_outputs("SPLIT_V", [x, self.constant(lengths), self.constant(axis)], parts, "SplitV", numSplits=len(parts))

    def add_concatenation(self, x: Tensor) -> Tensor:
        other = self.operator("QUANTIZE", [self.add_function(x)], self.create_copy(x, x.dims))
        axis, inputs = self.pick([1, 2, 3, 3]), self.pick([[x, other], [other, x, other]])
        dims = [side * len(inputs) if index == axis else side for index, side in enumerate(x.dims)]
        return self.operator("CONCATENATION", inputs, self.create_copy(x, dims), "Concatenation", axis=self.pick([axis, axis - 4]))

    def add_pack(self, x: Tensor) -> Tensor:
        axis = min([1, 2, 3], key=lambda axis: x.dims[axis])
        if x.dims[axis] > 8:
            return x
        parts = [self.create_copy(x, x.dims[:axis] + x.dims[axis + 1 :]) for _ in range(x.dims[axis])]
        first = self.add_several_outputs("UNPACK", [x], parts, "Unpack", num=len(parts), axis=axis)
        axis = self.pick([1, 2, 3])
        y = self.create_copy(x, [*first.dims[:axis], 2, *first.dims[axis:]])
        return self.operator("PACK", [first, parts[-1]], y, "Pack", valuesCount=2, axis=axis)

    def add_resize(self, x: Tensor) -> Tensor:
        sides, fields = [self.pick([side, 2 * side, 3, 7]) for side in x.dims[1:3]], self.pick([{}, {"alignCorners": True}])
        y = self.create_copy(x, [1, *sides, x.dims[3]])
        return self.operator("RESIZE_NEAREST_NEIGHBOR", [x, self.constant(sides)], y, "ResizeNearestNeighbor", **fields)

    def add_bilinear(self, x: Tensor) -> Tensor:
        sides = [self.pick([side, 2 * side, 3, 7]) for side in x.dims[1:3]]
        y, fields = self.create_copy(x, [1, *sides, x.dims[3]]), self.pick([{}, {"alignCorners": True}, {"halfPixelCenters": True}])
        return self.operator("RESIZE_BILINEAR", [x, self.constant(sides)], y, "ResizeBilinear", **fields)

    def add_prelu(self, x: Tensor) -> Tensor:
        slopes = self.constant(self.rng.integers(-128, 128, [1, 1, x.dims[3]]), self.near(0.004), "INT8", zero=self.pick([0, -128, 17]))
        return self.operator("PRELU", [x, slopes], self.output(x.dims, x.scale))

    def add_transposed_conv(self, x: Tensor) -> Tensor:
        size, stride, is_valid = [self.pick([1, 2, 3, 4]) for _ in range(2)], [self.pick([1, 2, 3]), self.pick([1, 2])], self.pick([0, 1])
        sides = [side * step + is_valid * max(own - step, 0) for side, step, own in zip(x.dims[1:], stride, size)]
        channel_count, fields = self.pick([1, 4, 5]), {"padding": is_valid, "strideH": stride[0], "strideW": stride[1]}
        y = self.weighted("TRANSPOSE_CONV", "TransposeConv", x, [channel_count, *size, x.dims[3]], [1, *sides], **fields)
        operator = self.graph.operators[-1]
        operator.inputs = [self.constant(y.dims).index, operator.inputs[1], x.index, operator.inputs[2]]
        return y

    def add_mirror_pad(self, x: Tensor) -> Tensor:
        amounts = [[min(side - 1, self.pick([0, 1, 2])) for _ in range(2)] for side in x.dims]
        y = self.create_copy(x, [side + sum(pair) for side, pair in zip(x.dims, amounts)])
        return self.operator("MIRROR_PAD", [x, self.constant(amounts)], y, "MirrorPad", mode=self.pick([0, 1]))

    def add_depth_move(self, x: Tensor) -> Tensor:
        _, height, width, channel_count = x.dims
        if height % 2 + width % 2 == 0:
            y = self.create_copy(x, [1, height // 2, width // 2, 4 * channel_count])
            return self.operator("SPACE_TO_DEPTH", [x], y, "SpaceToDepth", blockSize=2)
        x = self.weighted("CONV_2D", "Conv2D", x, [self.pick([4, 12]), 1, 1, channel_count], x.dims[:3], strideH=1, strideW=1)
        return self.operator(
            "DEPTH_TO_SPACE", [x], self.create_copy(x, [1, 2 * height, 2 * width, x.dims[3] // 4]), "DepthToSpace", blockSize=2
        )

    def add_matrix_product(self, x: Tensor) -> Tensor:
        is_transposed, dims = self.pick([False, True]), [x.dims[3], self.pick([1, 6])]
        weights = self.constant(self.rng.integers(-127, 128, dims[::-1] if is_transposed else dims), self.near(0.005), "INT8")
        y = self.output([*x.dims[:3], dims[1]], x.scale * math.sqrt(dims[0]) / 3)
        return self.operator("BATCH_MATMUL", [x, weights], y, "BatchMatMul", adjY=is_transposed)

    def add_inverse_root(self, x: Tensor) -> Tensor:
        positive = self.operator("ABS", [x], self.tensor(x.dims, self.near(x.scale / 2), -128))
        return self.operator("RSQRT", [positive], self.tensor(x.dims, self.near(0.003 / math.sqrt(x.scale)), -128))

    def add_extreme(self, x: Tensor) -> Tensor:
        other = self.operator("QUANTIZE", [self.add_function(x)], self.create_copy(x, x.dims))
        return self.operator(self.pick(["MAXIMUM", "MINIMUM"]), [x, other], self.create_copy(x, x.dims))

    def add_batched_conv(self, x: Tensor, has_own_padding: bool = False) -> Tensor:
        """A dilated 3 by 3 convolution, as the converter writes it for an open batch size."""
        block, channel_count = self.pick([[2, 2], [1, 3]]), self.pick([2, 5])
        output_dims = [*x.dims[:3], channel_count]
        extras = [-side % step for side, step in zip(x.dims[1:], block)]
        sides = [(side + extra) // step for side, extra, step in zip(x.dims[1:], extras, block)]
        amounts = [[step, step + extra] for step, extra in zip(block, extras)]
        if not has_own_padding:
            padded = self.create_copy(x, [1, *((side + 2) * step for side, step in zip(sides, block)), x.dims[3]])
            x, amounts = self.operator("PAD", [x, self.constant([[0, 0], *amounts, [0, 0]])], padded), [[0, 0]] * 2
        batch = self.create_copy(x, [math.prod(block), sides[0] + 2, sides[1] + 2, x.dims[3]])
        self.operator("SPACE_TO_BATCH_ND", [x, self.constant(block), self.constant(amounts)], batch)
        shape = [channel_count, 3, 3, x.dims[3]]
        y = self.weighted("CONV_2D", "Conv2D", batch, shape, [batch.dims[0], *sides], padding=1, strideH=1, strideW=1)
        inputs = [y, self.constant(block), self.constant([[0, extra] for extra in extras])]
        return self.operator("BATCH_TO_SPACE_ND", inputs, self.create_copy(y, output_dims))


def write_several_tensors(seed: int, path: Path) -> None:
    """Writes a model with two inputs and three outputs."""
    model = RareOperators(seed)
    dims = [1, model.pick([1, 4]), 5, model.pick([1, 3])]
    first, second = model.output(dims, 0.04), model.output([1, 1, *dims[2:]], 0.04)
    joined = model.add_arithmetic("ADD", [first, second], dims)
    model.save(path, model.conv(joined), joined, model.add_function(second), input_count=2)


def write_padded_batch(seed: int, path: Path) -> None:
    """Writes a SPACE_TO_BATCH_ND that pads. Only LiteRT is a reference for it: this TFLite Micro leaves the padding's value undefined."""
    model = RareOperators(seed)
    model.save(path, model.add_batched_conv(model.output([1, model.pick([1, 5, 8]), 7, 2], 0.04), has_own_padding=True))


def write_steps_of_dense(seed: int, path: Path) -> None:
    """Writes a dense layer whose large sums lie at the steps of its output, where the last bits of its multiplier decide."""
    model = RareOperators(seed)
    x, y, weight_scale = model.output([1, 1], 0.04), model.tensor([1, 240], model.near(0.04)), model.near(2e-7)
    sum_scale = x.scale * weight_scale
    biases = (np.arange(-120, 120) + 0.5) * y.scale / sum_scale + model.rng.integers(-50, 50, 240)
    inputs = [x, model.constant(np.ones([240, 1]), weight_scale, "INT8"), model.constant(biases, sum_scale)]
    model.save(path, model.operator("FULLY_CONNECTED", inputs, y, "FullyConnected"))
