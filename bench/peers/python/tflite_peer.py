"""TensorFlow Lite (LiteRT) on a model, or on a workload written out as one."""

from dataclasses import replace
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from workload import TO_NCHW, TO_NHWC, Array, Runner, Tensor, Workload

RESOLVERS = {
    "tflite-reference": OpResolverType.BUILTIN_REF,
    "tflite-optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "tflite-xnnpack": OpResolverType.BUILTIN,
}

OPERATORS = {
    "requantize": "QUANTIZE",
    "sigmoid": "LOGISTIC",
    "conv2d": "CONV_2D",
    "depthwise_conv2d": "DEPTHWISE_CONV_2D",
    "transpose_conv2d": "TRANSPOSE_CONV",
    "max_pool2d": "MAX_POOL_2D",
    "avg_pool2d": "AVERAGE_POOL_2D",
}

Options = tuple[str, dict[str, Any]]


def serialize(model: Any) -> bytes:
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class Graph:
    """Builds a model, tensor by tensor."""

    def __init__(self) -> None:
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model = schema.ModelT(
            version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()]
        )

    def declare(self, tensor: Tensor, constant: bool = False) -> int:
        entry = schema.TensorT(
            shape=list(tensor.data.shape),
            type=getattr(schema.TensorType, tensor.data.dtype.name.upper()),
        )
        if tensor.scales:
            entry.quantization = schema.QuantizationParametersT(
                scale=tensor.scales,
                zeroPoint=[tensor.zero_point] * len(tensor.scales),
                quantizedDimension=tensor.axis,
            )
        if constant:
            entry.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=tensor.data.ravel().view(np.uint8)))
        self.graph.tensors.append(entry)
        return len(self.graph.tensors) - 1

    def integers(self, values: list[int]) -> int:
        return self.declare(Tensor(np.array(values, np.int32)), constant=True)

    def apply(
        self, op: str, operands: list[int], output: Tensor, options: Options | None = None
    ) -> int:
        code = getattr(schema.BuiltinOperator, OPERATORS.get(op, op.upper()))
        result = self.declare(output)
        node = schema.OperatorT(len(self.model.operatorCodes), operands, [result])
        if options:
            kind, fields = options
            node.builtinOptionsType = getattr(schema.BuiltinOptions, f"{kind}Options")
            node.builtinOptions = getattr(schema, f"{kind}OptionsT")(**fields)
        self.model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), builtinCode=code))
        self.graph.operators.append(node)
        return result

    def transpose(self, operand: int, order: list[int], output: Tensor) -> int:
        return self.apply("transpose", [operand, self.integers(order)], output)


def options_of(workload: Workload) -> Options | None:
    sliding = {
        "padding": schema.Padding.SAME if workload.padded else schema.Padding.VALID,
        "strideH": workload.stride,
        "strideW": workload.stride,
    }
    pooling = {**sliding, "filterHeight": workload.window, "filterWidth": workload.window}
    multiplier = workload.output.data.shape[-1] // workload.inputs[0].data.shape[-1]
    options: dict[str, Options] = {
        "add": ("Add", {"potScaleInt16": False}),
        "mul": ("Mul", {}),
        "softmax": ("Softmax", {"beta": 1.0}),
        "conv2d": ("Conv2D", sliding),
        "depthwise_conv2d": ("DepthwiseConv2D", {**sliding, "depthMultiplier": multiplier}),
        "transpose_conv2d": ("TransposeConv", sliding),
        "fully_connected": ("FullyConnected", {}),
        "max_pool2d": ("Pool2D", pooling),
        "avg_pool2d": ("Pool2D", pooling),
        "mean": ("Reducer", {"keepDims": True}),
    }
    return options.get(workload.op)


def append_transposition(graph: Graph, workload: Workload, operand: int) -> int:
    """Transposes the 8-bit side, where there is one."""
    source, output, order = workload.inputs[0], workload.output, workload.permutation
    if source.data.dtype == output.data.dtype:
        return graph.transpose(operand, order, output)
    if output.scales:
        unmoved = replace(output, data=output.data.reshape(source.data.shape))
        return graph.transpose(graph.apply("quantize", [operand], unmoved), order, output)
    moved = graph.transpose(operand, order, source.transposed(order))
    return graph.apply("dequantize", [moved], output)


def append(graph: Graph, workload: Workload, operands: list[int]) -> int:
    source, output = workload.inputs[0], workload.output
    if workload.op == "transpose":
        return append_transposition(graph, workload, operands[0])
    if workload.nchw:
        inputs = [source.transposed(TO_NHWC), *workload.inputs[1:]]
        nhwc = replace(workload, inputs=inputs, output=output.transposed(TO_NHWC), nchw=False)
        result = append(graph, nhwc, [graph.transpose(operands[0], TO_NHWC, inputs[0])])
        return graph.transpose(result, TO_NCHW, output)
    if len(workload.inputs) == 3:
        weights, bias = workload.inputs[1:]
        bias = replace(bias, scales=[source.scales[0] * scale for scale in weights.scales])
        operands = [*operands, graph.declare(weights, True), graph.declare(bias, True)]
    if workload.op == "transpose_conv2d":
        operands = [graph.integers(list(output.data.shape)), operands[1], operands[0], operands[2]]
    if workload.op == "mean":
        operands = [*operands, graph.integers([1, 2])]
    return graph.apply(workload.op, operands, output, options_of(workload))


def load(peer: str, model: bytes, feeds: list[Array], expected: Array) -> Runner | None:
    """Returns None where this set of kernels does not take the model."""
    try:
        interpreter = Interpreter(
            model_content=model, num_threads=1, experimental_op_resolver_type=RESOLVERS[peer]
        )
        interpreter.allocate_tensors()
        for entry, feed in zip(interpreter.get_input_details(), feeds, strict=True):
            interpreter.set_tensor(entry["index"], feed)
        interpreter.invoke()
    except RuntimeError:
        return None
    delegated = any(node["op_name"] == "DELEGATE" for node in interpreter._get_ops_details())
    if peer == "tflite-xnnpack" and not delegated:
        return None
    index = interpreter.get_output_details()[0]["index"]
    return Runner(interpreter._interpreter.Invoke, lambda: interpreter.get_tensor(index), expected)


def runners(peer: str, workload: Workload) -> list[Runner]:
    if workload.op == "requantize" and len(workload.inputs[0].scales) > 1:
        return []  # it would use one scale for all the channels
    graph = Graph()
    fed = workload.inputs[:1] if len(workload.inputs) == 3 else workload.inputs
    graph.graph.inputs = [graph.declare(tensor) for tensor in fed]
    graph.graph.outputs = [append(graph, workload, graph.graph.inputs)]
    runner = load(peer, serialize(graph.model), [each.data for each in fed], workload.output.data)
    return [runner] if runner else []
