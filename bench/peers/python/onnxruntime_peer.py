"""ONNX Runtime on a workload, through its own channels-last operators where it has them."""

from dataclasses import replace
from typing import Any

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors
from workload import TO_NCHW, Array, Runner, Tensor, Workload, aligned

STANDARD_OPERATORS = {"QuantizeLinear", "DequantizeLinear", "Transpose", "MaxPool"}
POINTWISE_OPERATORS = {"add": "QLinearAdd", "mul": "QLinearMul", "sigmoid": "QLinearSigmoid"}


class Graph:
    """Builds a model, node by node."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, values: Array) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(values, order="C"), name))
        return name

    def quantization(self, tensor: Tensor) -> list[str]:
        scales = np.array(tensor.scales, np.float32).squeeze()
        zero_points = np.full(scales.shape, tensor.zero_point, tensor.data.dtype)
        return [self.constant(scales), self.constant(zero_points)]

    def apply(self, kind: str, operands: list[str], **attributes: Any) -> str:
        name = f"result{len(self.nodes)}"
        domain = "" if kind in STANDARD_OPERATORS else "com.microsoft"
        self.nodes.append(helper.make_node(kind, operands, [name], domain=domain, **attributes))
        return name

    def convert(self, kind: str, operand: str, tensor: Tensor) -> str:
        return self.apply(kind, [operand, *self.quantization(tensor)], axis=tensor.axis)


def append_conversion(graph: Graph, workload: Workload) -> str:
    source, output, value = workload.inputs[0], workload.output, "input0"
    if workload.op == "requantize":
        value = graph.convert("DequantizeLinear", value, source)
    if output.scales and (workload.op == "requantize" or not source.scales):
        value = graph.convert("QuantizeLinear", value, output)
    if workload.op == "transpose":
        value = graph.apply("Transpose", [value], perm=workload.permutation)
    if source.scales and not output.scales:
        value = graph.convert("DequantizeLinear", value, source)
    return value


def append_layer(graph: Graph, workload: Workload) -> str:
    source = ["input0", *graph.quantization(workload.inputs[0])]
    target = graph.quantization(workload.output)
    channels_last = int(not workload.nchw)
    sliding = {
        "kernel_shape": [workload.window] * 2,
        "strides": [workload.stride] * 2,
        "auto_pad": "SAME_UPPER" if workload.padded else "VALID",
    }
    if workload.op == "max_pool2d":
        return graph.apply("MaxPool" if workload.nchw else "NhwcMaxPool", source[:1], **sliding)
    if workload.op in ("avg_pool2d", "mean"):
        if workload.output.data.shape[1:3] == (1, 1):
            return graph.apply("QLinearGlobalAveragePool", source + target, channels_last=1)
        return graph.apply(
            "QLinearAveragePool", source + target, channels_last=channels_last, **sliding
        )

    weights, bias = workload.inputs[1], graph.constant(workload.inputs[2].data)
    groups = workload.groups
    if workload.op == "depthwise_conv2d":
        weights = weights.transposed([3, 0, 1, 2])
        groups = workload.inputs[0].data.shape[1 if workload.nchw else 3]
    elif workload.op == "conv2d":
        weights = weights.transposed(TO_NCHW)
    operands = [*source, graph.constant(weights.data), *graph.quantization(weights)]
    if workload.op == "fully_connected":
        return graph.apply("QGemm", [*operands, bias, *target], transB=1)
    return graph.apply(
        "QLinearConv",
        [*operands, *target, bias],
        group=groups,
        channels_last=channels_last,
        **sliding,
    )


def append(graph: Graph, workload: Workload) -> str:
    if workload.op in ("quantize", "dequantize", "requantize", "transpose"):
        return append_conversion(graph, workload)
    if workload.op not in (*POINTWISE_OPERATORS, "softmax"):
        return append_layer(graph, workload)
    operands = []
    for index, tensor in enumerate(workload.inputs):
        operands += [f"input{index}", *graph.quantization(tensor)]
    operands += graph.quantization(workload.output)
    if workload.op == "softmax":
        return graph.apply("QLinearSoftmax", operands, axis=-1, opset=13)
    return graph.apply(POINTWISE_OPERATORS[workload.op], operands)


def load(workload: Workload) -> Runner | None:
    """Returns None where ONNX Runtime has no kernel for the workload's types."""
    graph = Graph()
    result = append(graph, workload)
    fed = workload.inputs[:1] if len(workload.inputs) == 3 else workload.inputs
    feeds = {f"input{index}": aligned(tensor.data) for index, tensor in enumerate(fed)}
    output = aligned(np.zeros_like(workload.output.data))

    def declare(name: str, values: Array) -> Any:
        element = helper.np_dtype_to_tensor_dtype(values.dtype)
        return helper.make_tensor_value_info(name, element, values.shape)

    inputs = [declare(name, values) for name, values in feeds.items()]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "row", inputs, [declare(result, output)], graph.constants),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)],
        ir_version=10,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
    except (errors.InvalidGraph, errors.NotImplemented):
        return None
    binding = session.io_binding()
    for name, values in feeds.items():
        binding.bind_cpu_input(name, values)
    binding.bind_ortvalue_output(result, onnxruntime.OrtValue.ortvalue_from_numpy(output))

    def run(_kept_alive: object = feeds) -> None:
        session.run_with_iobinding(binding)

    run()
    return Runner(run, lambda: output, workload.output.data)


def runners(_peer: str, workload: Workload) -> list[Runner]:
    """Tries the workload as it is, and with uint8 activations, which are often faster."""
    if workload.op == "transpose_conv2d":
        return []
    forms = [workload]
    if workload.op != "transpose" and workload.inputs[0].data.dtype == np.int8:
        weighted = len(workload.inputs) == 3
        inputs = [
            tensor if weighted and index > 0 else tensor.as_unsigned()
            for index, tensor in enumerate(workload.inputs)
        ]
        forms.append(replace(workload, inputs=inputs, output=workload.output.as_unsigned()))
    return [runner for runner in map(load, forms) if runner]
