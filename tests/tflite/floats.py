"""Seeded random float networks in TFLite and ONNX, with the outputs of LiteRT and ONNX Runtime."""

import math
import random
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from ai_edge_litert import schema_py_generated as schema
from onnx import helper, numpy_helper

from reference import create_litert, run_litert
from writer import Tensor, Writer

INPUT_COUNT = 64


class FloatTflite(Writer):
    def __init__(self, seed: int) -> None:
        super().__init__()
        self.pick, self.rng = random.Random(seed).choice, np.random.default_rng(seed)

    def create_weights(self, dims: list[int], fan_in: int) -> Tensor:
        return self.constant(self.rng.normal(0, fan_in**-0.5, dims), kind="FLOAT32")

    def add(self, name: str, inputs: list[Tensor], dims: list[int], options: str = "", **fields: float) -> Tensor:
        return self.operator(name, inputs, self.tensor(dims, kind="FLOAT32"), options, **fields)

    def add_conv(self, x: Tensor) -> Tensor:
        stride, channel_count = self.pick([1, 2]), x.dims[3]
        name, options, dims, fields = self.pick(
            [
                ("CONV_2D", "Conv2D", [channel_count, 3, 3, channel_count], {}),
                ("DEPTHWISE_CONV_2D", "DepthwiseConv2D", [1, 3, 3, channel_count], {"depthMultiplier": 1}),
            ]
        )
        inputs = [x, self.create_weights(dims, 9 * dims[0]), self.create_weights([channel_count], 10)]
        output_dims = [1, *(math.ceil(side / stride) for side in x.dims[1:3]), channel_count]
        fields |= {"strideH": stride, "strideW": stride, "fusedActivationFunction": self.pick([0, 1, 3])}
        return self.add(name, inputs, output_dims, options, **fields)

    def add_pool(self, x: Tensor) -> Tensor:
        name = self.pick(["AVERAGE_POOL_2D", "MAX_POOL_2D"])
        return self.add(name, [x], x.dims, "Pool2D", strideH=1, strideW=1, filterHeight=2, filterWidth=self.pick([1, 3]))

    def add_function(self, x: Tensor) -> Tensor:
        return self.add(self.pick(["ABS", "ELU", "GELU", "HARD_SWISH", "NEG", "RELU", "RELU_0_TO_1", "SQUARE", "TANH"]), [x], x.dims)

    def add_other(self, x: Tensor) -> Tensor:
        match self.pick(
            [
                "DIV",
                "PRELU",
                "SQUARED_DIFFERENCE",
                "MAXIMUM",
                "MINIMUM",
                "BROADCAST_TO",
                "TILE",
                "REVERSE_V2",
                "RESIZE_BILINEAR",
                "LOG",
                "RSQRT",
                "SQRT",
            ]
        ):
            case "DIV":
                return self.add("DIV", [x, self.constant(self.rng.uniform(1, 3, x.dims[3:]), kind="FLOAT32")], x.dims, "Div")
            case "PRELU":
                return self.add("PRELU", [x, self.create_weights([1, 1, x.dims[3]], 9)], x.dims)
            case "BROADCAST_TO":
                shape = self.operator("SHAPE", [x], self.tensor([4], kind="INT32"), "Shape", outType=schema.TensorType.INT32)
                mean = self.add("MEAN", [x, self.constant([2])], [*x.dims[:2], 1, x.dims[3]], "Reducer", keepDims=True)
                return self.add("SUB", [x, self.add("BROADCAST_TO", [mean, shape], x.dims)], x.dims, "Sub")
            case "SQUARED_DIFFERENCE" | "MAXIMUM" | "MINIMUM" as name:
                return self.add(name, [x, self.add("TANH", [x], x.dims)], x.dims)
            case "TILE":
                return self.add("TILE", [x, self.constant([1, 2, 1, 1])], [1, 2 * x.dims[1], *x.dims[2:]])
            case "REVERSE_V2":
                return self.add("REVERSE_V2", [x, self.constant([2])], x.dims)
            case "RESIZE_BILINEAR":
                return self.add(
                    "RESIZE_BILINEAR", [x, self.constant([4, 11])], [1, 4, 11, x.dims[3]], "ResizeBilinear", halfPixelCenters=True
                )
            case name:
                positive = self.add("ADD", [self.add("ABS", [x], x.dims), self.constant([0.5], kind="FLOAT32")], x.dims, "Add")
                return self.add(name, [positive], x.dims)

    def add_arithmetic(self, x: Tensor) -> Tensor:
        name = self.pick(["ADD", "MUL", "SUB"])
        other = self.create_weights(x.dims[3:], 1) if self.pick([0, 1]) else self.add("TANH", [x], x.dims)
        return self.add(name, self.pick([[x, other], [other, x]]), x.dims, name.title())

    def write(self, path: Path) -> list[int]:
        """Returns the input's dimensions."""
        x = first = self.tensor([1, self.pick([1, 6]), 9, self.pick([2, 4])], kind="FLOAT32")
        for _ in range(3):
            x = self.pick([self.add_conv, self.add_conv, self.add_pool, self.add_function, self.add_arithmetic, self.add_other])(x)
        fan_in = math.prod(x.dims)
        self.save(path, self.add("FULLY_CONNECTED", [x, self.create_weights([6, fan_in], fan_in)], [1, 6], "FullyConnected"))
        return first.dims


class FloatOnnx:
    """Its layers take and return the name of an image with its channels first."""

    def __init__(self, seed: int) -> None:
        self.pick, self.rng = random.Random(seed).choice, np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.dims = [1, self.pick([2, 4]), *self.pick([[11], [6, 9]])]
        self.channel_count, self.side_count = self.dims[1], len(self.dims) - 2

    def create_constant(self, values: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(values, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def create_weights(self, dims: list[int], fan_in: int, mean: float = 0) -> str:
        return self.create_constant(self.rng.normal(mean, fan_in**-0.5, dims).astype(np.float32))

    def add(self, name: str, inputs: list[str], **attributes: object) -> str:
        self.nodes.append(helper.make_node(name, inputs, [f"value_{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def add_conv(self, x: str) -> str:
        group_count, channel_count = self.pick([1, 1, 2, self.channel_count]), self.channel_count
        dims = [channel_count, channel_count // group_count, *[3] * self.side_count]
        inputs = [x, self.create_weights(dims, math.prod(dims[1:])), self.create_weights([channel_count], 10)]
        windows = [{"auto_pad": "SAME_LOWER", "strides": [2] * self.side_count}, {"pads": [1] * 2 * self.side_count}]
        windows.append({"pads": [1] * self.side_count + [3] * self.side_count, "dilations": [2] * self.side_count})
        return self.add("Conv", inputs, group=group_count, **self.pick(windows))

    def add_batch_norm(self, x: str) -> str:
        return self.add("BatchNormalization", [x, *(self.create_weights([self.channel_count], 30, mean) for mean in [1, 0, 0, 1])])

    def add_pool(self, x: str) -> str:
        name, attributes = self.pick([("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})])
        return self.add(name, [x], kernel_shape=[2] * self.side_count, pads=[1] * self.side_count + [0] * self.side_count, **attributes)

    def add_function(self, x: str) -> str:
        name = self.pick(["Abs", "Clip", "Elu", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Sigmoid", "Tanh"])
        return self.add(name, [x, *(self.create_constant(np.array(end, np.float32)) for end in [-1, 2] if name == "Clip")])

    def add_arithmetic(self, x: str) -> str:
        name, dims = self.pick(["Add", "Sub", "Mul", "Div"]), [self.channel_count, *[1] * self.side_count]
        if name == "Mul" and self.pick([0, 1]):
            return self.add(name, [x, self.add("Sigmoid", [self.add("GlobalAveragePool", [x])])])
        return self.add(name, [x, self.add("Relu", [x]) if name == "Add" else self.create_weights(dims, 30, 1)])

    def add_shuffle(self, x: str) -> str:
        """Joins two images by their channels, and keeps every second channel."""
        joined = self.add("Concat", [x, self.add("Tanh", [x])], axis=1)
        return self.add("Slice", [joined, *(self.create_constant(np.array([value])) for value in [1, 99, 1, 2])])

    def add_other(self, x: str) -> str:
        if self.pick([0, 1]):
            squared = self.add("Pow", [self.add("Tanh", [x]), self.create_constant(np.array(2, np.float32))])
            return self.add("PRelu", [self.add("Sub", [x, squared]), self.create_weights([self.channel_count, *[1] * self.side_count], 9)])
        factors = self.create_constant(np.array([1, 1, *[self.pick([2, 1.5])] * self.side_count], np.float32))
        transformation = self.pick(["asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"])
        modes = self.pick([{"mode": "linear"}, {"nearest_mode": "floor"}, {}])
        return self.add("Resize", [x, "", factors], coordinate_transformation_mode=transformation, **modes)

    def add_lstm(self, x: str) -> str:
        """Takes a series, and returns every step's output or the last."""
        weights = [self.create_weights(dims, dims[-1]) for dims in [[1, 20, self.channel_count], [1, 20, 5], [1, 40]]]
        zeros = self.add("ConstantOfShape", [self.create_constant(np.array([1, 1, 5]))])
        self.add("LSTM", [self.add("Transpose", [x], perm=[2, 0, 1]), *weights, "", zeros, zeros], hidden_size=5)
        self.nodes[-1].output.append(f"{self.nodes[-1].output[0]}_last")
        return self.add("Reshape", [self.pick(list(self.nodes[-1].output)), self.create_constant(np.array([1, 5, -1]))])

    def create_model(self, output: str) -> onnx.ModelProto:
        inputs = [helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, ["batch", *self.dims[1:]])]
        outputs = [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)]
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, self.constants)
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])

    def write(self, path: Path) -> None:
        layers, x = [self.add_conv, self.add_batch_norm, self.add_pool, self.add_function, self.add_arithmetic, self.add_shuffle], "input"
        if self.pick([0, 0, 1]):
            # This quantization clips some of the input.
            scale = [self.create_constant(np.array(0.01, np.float32)), self.create_constant(np.array(0, np.int8))]
            x = self.add("DequantizeLinear", [self.add("QuantizeLinear", [x, *scale]), *scale])
        for _ in range(3):
            x = self.pick([self.add_conv, self.add_other, *layers])(x)
        if self.side_count == 1 and self.pick([0, 1]):
            x = self.add_lstm(x)
        # PyTorch computes the shape of a view from that of its input.
        batch_size = self.add("Gather", [self.add("Shape", [x]), self.create_constant(np.array([0]))])
        shape = self.add("Concat", [batch_size, self.create_constant(np.array([-1]))], axis=0)
        x = self.add("Reshape", [x, shape]) if self.pick([0, 1, 1]) else self.add("Flatten", [self.add("GlobalMaxPool", [x])])
        fan_in = create_onnx_runner(self.create_model(x).SerializeToString())(np.zeros(self.dims, np.float32)).size
        y = self.add("Gemm", [x, self.create_weights([6, fan_in], fan_in), self.create_weights([6], 10)], transB=1)
        onnx.save(
            self.create_model(y), path, save_as_external_data=self.pick([False, True]), location=f"{path.name}.data", size_threshold=64
        )


def create_onnx_runner(model: bytes | Path) -> Callable[[np.ndarray], np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.graph_optimization_level = 1, onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options)
    return lambda values: session.run(None, {"input": values})[0]


def write_float_models(seed: int, directory: Path) -> None:
    """Writes float-SEED.tflite and float-SEED.onnx. The same names with .inputs and .outputs after them get float32 values."""
    tflite_path, onnx_path, network = directory / f"float-{seed}.tflite", directory / f"float-{seed}.onnx", FloatOnnx(seed)
    tflite_dims = FloatTflite(seed).write(tflite_path)
    network.write(onnx_path)
    litert = create_litert(tflite_path.read_bytes())
    runners = [
        (tflite_path, tflite_dims, lambda values: run_litert(litert, [values])),
        (onnx_path, network.dims, create_onnx_runner(onnx_path)),
    ]
    for path, dims, run in runners:
        inputs = np.random.default_rng(seed).uniform(-2, 3, [INPUT_COUNT, *dims]).astype(np.float32)
        inputs.tofile(f"{path}.inputs")
        np.array([run(values) for values in inputs]).tofile(f"{path}.outputs")
