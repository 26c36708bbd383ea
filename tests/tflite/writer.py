"""Writes TFLite models, with the schema that LiteRT ships."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike


@dataclass
class Tensor:
    index: int
    dims: list[int]
    scale: float
    zero: int


def serialize_model(model: schema.ModelT) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class Writer:
    def __init__(self) -> None:
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs, self.model.operatorCodes = 3, [self.graph], []
        self.model.buffers, self.graph.tensors, self.graph.operators = [schema.BufferT()], [], []

    def tensor(
        self, dims: list[int], scale: ArrayLike = 0.0, zero: int = 0, kind: str = "INT8", axis: int = 0
    ) -> Tensor:
        tensor, scales = schema.TensorT(), np.array(scale, np.float32, ndmin=1)
        tensor.shape, tensor.type = dims, getattr(schema.TensorType, kind)
        tensor.name = str(len(self.graph.tensors))
        if scales[0]:
            own = tensor.quantization = schema.QuantizationParametersT()
            own.scale, own.zeroPoint, own.quantizedDimension = scales, [zero] * len(scales), axis
        self.graph.tensors.append(tensor)
        return Tensor(len(self.graph.tensors) - 1, dims, float(scales[0]), zero)

    def constant(self, values: ArrayLike, scale: ArrayLike = 0.0, kind: str = "INT32", axis: int = 0, zero: int = 0) -> Tensor:
        array, buffer = np.array(values, kind.lower()), schema.BufferT()
        tensor = self.tensor(list(array.shape), scale, zero, kind, axis)
        buffer.data = np.frombuffer(array.tobytes(), np.uint8)
        self.graph.tensors[-1].buffer = len(self.model.buffers)
        self.model.buffers.append(buffer)
        return tensor

    def operator(self, name: str, inputs: Sequence[Tensor | None], output: Tensor, options: str = "", **fields: float | str) -> Tensor:
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name)
        code.deprecatedBuiltinCode = min(code.builtinCode, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES)
        code.version = 2 if name == "BROADCAST_TO" else 1
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs, operator.outputs = [own.index if own else -1 for own in inputs], [output.index]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")(**fields)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return output

    def save(self, path: Path, *outputs: Tensor, input_count: int = 1) -> None:
        """The inputs are the first tensors."""
        self.graph.inputs, self.graph.outputs = list(range(input_count)), [output.index for output in outputs]
        path.write_bytes(serialize_model(self.model))
