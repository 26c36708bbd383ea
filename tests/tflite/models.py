"""Writes seeded random models with the reference interpreters' outputs, and some named ones.

`models.py COMMON_END RARE_END PADDED_END FLOAT_COUNT STREAMING_COUNT DIRECTORY`
"""

import sys
from pathlib import Path

import numpy as np

from floats import write_float_models
from networks import Random
from operators import RareOperators, write_padded_batch, write_several_tensors, write_steps_of_dense
from reference import record
from streams import write_float_streaming_model, write_streaming_model
from writer import Writer

INPUTS = 8


def named(folder: Path) -> None:
    """Each takes three values, of a step of 1/16, straight to its operators."""
    chains = {"softmax": ["SOFTMAX"], "logistic": ["LOGISTIC"], "exotic": ["SIN", "RELU", "COS"], "float": ["RELU"]}
    for name, operators in chains.items():
        writer, kind = Writer(), "FLOAT32" if name == "float" else "INT8"
        x = writer.tensor([1, 3], 1 / 16, 0, kind)
        for operator in operators:
            y = writer.tensor([1, 3], 1 / 256, -128, kind)
            x = writer.operator(operator, [x], y, "Softmax" * (operator == "SOFTMAX"), beta=1.0)
        writer.save(folder / f"{name}.tflite", x)


def write_column_models(directory: Path) -> None:
    """Each gives its 16 inputs as they are. One takes a row, and the other 8 steps of 2 channels."""
    for name, dims in {"row": [1, 16], "series": [1, 8, 2]}.items():
        writer = Writer()
        x, y = writer.tensor(dims, 1.0), writer.tensor(dims, 1.0)
        writer.save(directory / f"{name}.tflite", writer.operator("RELU", [x], y))


def write_byte_model(directory: Path) -> None:
    """A float model that casts two bytes, and gives the probability that the first exceeds the second by 100."""
    writer = Writer()
    x = writer.operator("CAST", [writer.tensor([1, 2], kind="UINT8")], writer.tensor([1, 2], kind="FLOAT32"))
    inputs = [x, writer.constant([[1, -1]], kind="FLOAT32"), writer.constant([-100], kind="FLOAT32")]
    logit = writer.operator("FULLY_CONNECTED", inputs, writer.tensor([1, 1], kind="FLOAT32"), "FullyConnected")
    writer.save(directory / "bytes.tflite", writer.operator("LOGISTIC", [logit], writer.tensor([1, 1], kind="FLOAT32")))


def refused(folder: Path) -> None:
    """A convolution whose dilated window has too many weights, and one whose weights are floats."""
    for name, channels, kind in [("huge", 264, "INT8"), ("hybrid", 1, "FLOAT32")]:
        writer = Writer()
        x, y = (writer.tensor([1, 1, 1, channels], 1 / 16) for _ in range(2))
        weights = writer.constant(np.ones([channels, 2, 2, channels]), 1 / 16, kind)
        fields = {"strideH": 1, "strideW": 1, "dilationHFactor": 21, "dilationWFactor": 21}
        writer.save(folder / f"{name}.tflite", writer.operator("CONV_2D", [x, weights], y, "Conv2D", **fields))


if __name__ == "__main__":
    (common_end, rare_end, padded_end, float_count, streaming_count), directory = map(int, sys.argv[1:6]), Path(sys.argv[6])
    named(directory)
    refused(directory)
    write_byte_model(directory)
    write_column_models(directory)
    for seed in range(padded_end):
        path = directory / f"{seed}.tflite"
        if seed >= rare_end:
            write_padded_batch(seed, path)
        elif seed >= common_end and seed % 50 == 5:
            write_steps_of_dense(seed, path)
        elif seed >= common_end and seed % 10 == 0:
            write_several_tensors(seed, path)
        else:
            model = (Random if seed < common_end else RareOperators)(seed)
            model.save(path, model.network())
        record(path, INPUTS, path, False)
    for seed in range(float_count):
        write_float_models(seed, directory)
    for seed in range(streaming_count):
        write_streaming_model(seed, directory / f"streaming-{seed}.tflite")
    for seed in range(streaming_count // 4):
        write_float_streaming_model(seed, directory / f"float-streaming-{seed}.tflite")
