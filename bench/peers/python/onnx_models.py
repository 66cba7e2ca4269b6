"""A whole .onnx model on ONNX Runtime and OpenVINO."""

import math
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import openvino_peer
from workload import Array, Runner


def session_runner(file: Path, feed: Array, expected: Array, settings: dict[str, str]) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    for key, value in settings.items():
        options.add_session_config_entry(key, value)
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    feeds = {session.get_inputs()[0].name: feed}

    def run() -> Any:
        return session.run(None, feeds)[0]

    return Runner(run, run, expected)


def runners(peer: str, file: Path, feed: Array, expected: Array) -> list[Runner]:
    """ONNX Runtime runs by default, and without saturation, which gives qnpu's bytes."""
    if peer == "onnxruntime":
        choices: list[dict[str, str]] = [{}, {"session.x64quantprecision": "1"}]
        return [session_runner(file, feed, expected, settings) for settings in choices]
    runner = openvino_peer.load(file, [feed], expected) if peer == "openvino" else None
    return [runner] if runner else []


def output_index(file: Path) -> int:
    """qnpu numbers the inputs, and then the nodes' outputs."""
    graph = onnx.load(file).graph
    constants = {tensor.name for tensor in graph.initializer}
    names = [value.name for value in graph.input if value.name not in constants]
    names += [name for node in graph.node for name in node.output if name]
    return names.index(graph.output[0].name)


def multiply_adds(file: Path) -> int:
    graph = onnx.shape_inference.infer_shapes(onnx.load(file)).graph
    shapes = {
        value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim]
        for value in graph.value_info
    }
    return sum(
        math.prod(shapes.get(node.output[0], [0])) * math.prod(shapes.get(node.input[1], [])[1:])
        for node in graph.node
        if node.op_type in ("Conv", "Gemm")
    )
