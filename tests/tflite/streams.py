"""Seeded random networks that remember: resource variables, LSTM and SVDF."""

import math
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from operators import RareOperators
from reference import create_litert, record, run_litert
from writer import Tensor

STEP_COUNT = 16
FLOAT_STEP_COUNT = 64


class Streaming(RareOperators):
    def __init__(self, seed: int, is_float: bool = False) -> None:
        super().__init__(seed)
        self.is_float, self.variable_count = is_float, 0
        self.suits_litert = True
        self.initializer = schema.SubGraphT(tensors=[], operators=[], inputs=[], outputs=[])

    def create_like(self, x: Tensor, dims: list[int]) -> Tensor:
        return self.tensor(dims, kind="FLOAT32") if self.is_float else self.create_copy(x, dims)

    def create_activations(self, dims: list[int], scale: float) -> Tensor:
        return self.tensor(dims, kind="FLOAT32") if self.is_float else self.output(dims, scale)

    def create_weights(self, dims: list[int], deviation: float, kind: str = "INT8") -> Tensor:
        if self.is_float:
            return self.constant(self.rng.normal(0, deviation, dims), kind="FLOAT32")
        limit = {"INT8": 127, "INT16": 1000}[kind]
        return self.constant(self.rng.integers(-limit, limit + 1, dims), self.near(2 * deviation / limit), kind)

    def create_biases(self, count: int, scale: float) -> Tensor:
        reals = self.rng.normal(0, 0.5, count)
        return self.constant(reals, kind="FLOAT32") if self.is_float else self.constant(reals / scale, scale)

    def mark_variable(self, tensor: Tensor) -> Tensor:
        self.graph.tensors[tensor.index].isVariable = True
        return tensor

    def add_handle(self) -> Tensor:
        name = f"state{self.variable_count}"
        return self.operator("VAR_HANDLE", [], self.tensor([], kind="RESOURCE"), "VarHandle", container="", sharedName=name)

    def add_assignment(self, handle: Tensor, value: Tensor) -> None:
        self.operator("ASSIGN_VARIABLE", [handle, value], value)
        self.graph.operators[-1].outputs = []

    def add_variable(self, x: Tensor, dims: list[int]) -> tuple[Tensor, Tensor]:
        """Returns the handle of a new variable with the scale of `x`, and its value."""
        if not self.variable_count:
            self.model.subgraphs.append(self.initializer)
            self.operator("CALL_ONCE", [], x, "CallOnce", initSubgraphIndex=1)
            self.graph.operators[-1].outputs = []
        self.variable_count += 1
        main, self.graph = self.graph, self.initializer
        values = self.pick([np.full(dims, x.zero), self.rng.integers(-128, 128, dims)])
        initial = self.constant(0 * values, kind="FLOAT32") if self.is_float else self.constant(values, x.scale, "INT8", zero=x.zero)
        self.add_assignment(self.add_handle(), initial)
        self.graph = main
        handle = self.add_handle()
        return handle, self.operator("READ_VARIABLE", [handle], self.create_like(x, dims))

    def add_tail(self, x: Tensor, axis: int, length: int) -> Tensor:
        dims = [length if index == axis else side for index, side in enumerate(x.dims)]
        inputs = [x, *map(self.constant, [[side - own for side, own in zip(x.dims, dims)], x.dims, [1] * 4])]
        return self.operator("STRIDED_SLICE", inputs, self.create_like(x, dims), "StridedSlice")

    def add_ring_buffer(self, x: Tensor) -> Tensor:
        """Either form that streaming layers are converted to. Along a later axis, it is no history of rows."""
        axis, kept_count = 1 if self.is_float else self.pick([1, 1, 1, 2, 3]), self.pick([1, 2, 7, 30 if math.prod(x.dims) < 99 else 3])
        kept_dims, dims = (
            [side * (index != axis) + (index == axis) * length for index, side in enumerate(x.dims)]
            for length in [kept_count, kept_count + x.dims[axis]]
        )
        stores_all = self.pick([False, True])
        handle, old = self.add_variable(x, dims if stores_all else kept_dims)
        kept = self.add_tail(old, axis, kept_count) if stores_all else old
        y = self.operator("CONCATENATION", [kept, x], self.create_like(x, dims), "Concatenation", axis=axis)
        self.add_assignment(handle, y if stores_all else self.add_tail(y, axis, kept_count))
        return y

    def add_feedback(self, x: Tensor) -> Tensor:
        """An accumulator. What follows reads its old value, or its new one through the variable."""
        handle, old = self.add_variable(x, x.dims)
        self.add_assignment(handle, self.operator("SUB", [x, old], self.create_copy(x, x.dims), "Sub"))
        return self.pick([old, self.operator("READ_VARIABLE", [handle], self.create_copy(x, x.dims))])

    def add_reshape(self, x: Tensor, dims: list[int]) -> Tensor:
        return self.operator("RESHAPE", [x, self.constant(dims)], self.create_like(x, dims))

    def add_lstm(self, x: Tensor) -> Tensor:
        step_count, input_count, unit_count = x.dims[1], math.prod(x.dims[2:]), self.pick([1, 3, 8, 21])
        x = self.add_reshape(x, [1, step_count, input_count])
        last_output = self.create_like(Tensor(0, [], 0.0078 * self.pick([1, 0.7]), self.pick([0, -1, 20])), [1, unit_count])
        self.mark_variable(last_output)
        cell_type = (0.0, 0, "FLOAT32") if self.is_float else (2.0 ** self.pick([-9, -11, -12, -14]), 0, "INT16")
        cells = self.mark_variable(self.tensor([1, unit_count], *cell_type))
        gain = 1 if self.is_float else self.pick([1, 1, 6])
        weights = [self.create_weights([unit_count, count], gain / math.sqrt(count)) for count in [input_count] * 4 + [unit_count] * 4]
        biases = [self.create_biases(unit_count, x.scale * own.scale) for own in weights[:4]]
        inputs = [x, *weights, None, None, None, *biases, None, None, last_output, cells, None, None, None, None]
        y = self.create_like(last_output, [1, step_count, unit_count])
        fields = {"fusedActivationFunction": schema.ActivationFunctionType.TANH, "cellClip": self.pick([0.0, 10.0, 0.6])}
        self.operator("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, y, "UnidirectionalSequenceLSTM", **fields)
        if not self.is_float:
            self.graph.operators[-1].intermediates = [self.create_like(last_output, [0]).index for _ in range(5)]
        y = self.add_reshape(y, [1, step_count, 1, unit_count])
        return self.pick([y, self.add_tail(y, 1, 1)])

    def add_svdf(self, x: Tensor) -> Tensor:
        input_count, channel_count, rank, length = math.prod(x.dims), self.pick([1, 5, 8]), self.pick([1, 2, 3]), self.pick([1, 4, 9])
        x, kind, filter_count = self.add_reshape(x, [1, input_count]), self.pick(["INT8", "INT16"]), channel_count * rank
        # LiteRT takes any memory for 16 bits, and writes past the end of another.
        self.suits_litert &= kind == "INT16"
        memory_type = (self.near(0.03), self.pick([0, 5]), kind) if kind == "INT8" else (self.near(0.0002), 0, kind)
        memory = self.mark_variable(self.tensor([1, filter_count * length], *((0.0, 0, "FLOAT32") if self.is_float else memory_type)))
        features = self.create_weights([filter_count, input_count], 1 / math.sqrt(input_count))
        filters = self.create_weights([filter_count, length], 1 / math.sqrt(rank * length), kind)
        inputs = [x, features, filters, self.create_biases(channel_count, memory.scale * filters.scale), memory]
        y = self.operator("SVDF", inputs, self.create_activations([1, channel_count], 0.04), "SVDF", rank=rank, fusedActivationFunction=1)
        return self.add_reshape(y, [1, 1, 1, channel_count])

    def create_input(self) -> Tensor:
        return self.create_activations([1, self.pick([1, 1, 3, 6]), self.pick([1, 1, 2]), self.pick([1, 3, 8, 40])], 0.04)


def write_streaming_model(seed: int, path: Path) -> None:
    """Writes an int8 model and its outputs. By the seed modulo 4, it has an LSTM that is reset, one that is not, or neither."""
    model = Streaming(seed)
    x, layers = model.create_input(), [model.add_ring_buffer, model.add_ring_buffer, model.add_feedback, model.add_svdf]
    for _ in range(model.pick([1, 2])):
        x = model.pick([model.add_lstm] if seed % 4 < 2 else layers)(x)
        x = model.pick([model.conv, model.depthwise, model.dense, model.add_slice, model.add_function])(x)
    model.save(path, x)
    record(path, STEP_COUNT, path, False, resets=seed % 4 == 0, runs_litert=model.suits_litert)


def write_float_streaming_model(seed: int, path: Path) -> None:
    """Writes a float model, with float32 inputs and outputs beside it. Only an LSTM of several steps is reset."""
    model = Streaming(seed, is_float=True)
    x = model.create_input()
    model.save(path, [model.add_lstm, model.add_lstm, model.add_svdf, model.add_ring_buffer][seed % 4](x))
    litert, outputs = create_litert(path.read_bytes()), []
    inputs = model.rng.uniform(-2, 3, [FLOAT_STEP_COUNT, *x.dims]).astype(np.float32)
    for values in inputs:
        if seed % 4 < 2 and x.dims[1] > 1:
            litert.reset_all_variables()
        outputs.append(run_litert(litert, [values]))
    inputs.tofile(f"{path}.inputs")
    np.array(outputs).tofile(f"{path}.outputs")
