"""Runs both reference interpreters on random inputs: `reference.py MODEL.tflite COUNT STEM`.

STEM.inputs gets the raw inputs. STEM.outputs gets an int32 for each of TFLite Micro's outputs before a last softmax, and
STEM.litert the same of LiteRT.
"""

import sys
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro.python.tflite_micro import runtime

from writer import serialize_model

ARENA_BYTES = 1 << 22


def remove_last_operators(model: schema.ModelT, codes: list[int]) -> None:
    """Removes each of the operators `codes` in turn, wherever it writes an output."""
    graph, model.signatureDefs = model.subgraphs[0], None
    for code in codes:
        for operator in list(graph.operators):
            entry = model.operatorCodes[operator.opcodeIndex]
            if max(entry.builtinCode, entry.deprecatedBuiltinCode) == code and operator.outputs[0] in graph.outputs:
                graph.outputs = [operator.inputs[0] if output == operator.outputs[0] else output for output in graph.outputs]
                graph.operators.remove(operator)


def create_litert(content: bytes) -> Interpreter:
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    return interpreter


def run_litert(interpreter: Interpreter, inputs: list[np.ndarray]) -> np.ndarray:
    for details, values in zip(interpreter.get_input_details(), inputs):
        interpreter.set_tensor(details["index"], values)
    interpreter.invoke()
    return np.concatenate([interpreter.get_tensor(details["index"]).ravel() for details in interpreter.get_output_details()])


def record(model_path: Path, count: int, stem: Path, before_softmax: bool, resets: bool = False, runs_litert: bool = True) -> None:
    """If `resets`, each input starts from a reset state. Unless `runs_litert`, STEM.litert is empty."""
    model, operators = schema.ModelT.InitFromPackedBuf(model_path.read_bytes(), 0), schema.BuiltinOperator
    remove_last_operators(model, [operators.LOG_SOFTMAX, operators.DEQUANTIZE] + before_softmax * [operators.SOFTMAX])
    content, graph = serialize_model(model), model.subgraphs[0]
    litert, micro = create_litert(content), runtime.Interpreter.from_bytes(content, arena_size=ARENA_BYTES)
    rng, raw, litert_outputs, micro_outputs = np.random.default_rng(0), [], [], []
    for index in range(count):
        inputs = []
        if resets:
            litert.reset_all_variables()
            micro.reset()
        for details in litert.get_input_details():
            # Noise of every strength, up to the extremes alone.
            values = rng.normal(rng.uniform(-20, 20), [75, 25, 1000, 8][index % 4], details["shape"]).clip(-128, 127)
            match details["dtype"]:
                case np.float32:
                    # Half of them lie halfway between two steps.
                    values = (2 * values).round() / 2 * graph.tensors[graph.operators[0].outputs[0]].quantization.scale[0]
                case np.uint8:
                    values += 128
            inputs.append(values.astype(details["dtype"]))
            micro.set_input(inputs[-1], len(inputs) - 1)
        raw += [values.tobytes() for values in inputs]
        if runs_litert:
            litert_outputs.append(run_litert(litert, inputs))
        micro.invoke()
        micro_outputs += [micro.get_output(slot).ravel().copy() for slot in range(len(graph.outputs))]
    stem.with_suffix(".inputs").write_bytes(b"".join(raw))
    np.concatenate(micro_outputs).astype(np.int32).tofile(stem.with_suffix(".outputs"))
    np.array(litert_outputs, np.int32).tofile(stem.with_suffix(".litert"))


if __name__ == "__main__":
    record(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]), True)
