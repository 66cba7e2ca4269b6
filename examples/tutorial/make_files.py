"""Writes the tutorial's model, its input, and the dumps of a simulated device with one fault.

The weights are seeded random numbers. It needs `pip install ai-edge-litert`.
"""

from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

HERE = Path(__file__).parent
SIDE, ZERO_POINT, SCALE = 16, -128, np.float32(0.0235)
# The name, the builtin and the shape of the weights.
LAYERS = [
    ("stem", "CONV_2D", (8, 3, 3, 3)),
    ("expand", "CONV_2D", (16, 1, 1, 8)),
    ("filter", "DEPTHWISE_CONV_2D", (1, 3, 3, 16)),
    ("project", "CONV_2D", (8, 1, 1, 16)),
]


def device(x: np.ndarray, weights: np.ndarray, bias: np.ndarray, scale: float) -> np.ndarray:
    """TFLite's arithmetic with a ReLU, but that the depthwise kernel pads with the code 0."""
    is_depthwise, size = weights.shape[0] == 1, weights.shape[1]
    margins = [(size // 2, size // 2)] * 2 + [(0, 0)]
    padded = np.pad(x.astype(np.int64), margins, constant_values=0 if is_depthwise else ZERO_POINT)
    windows = np.lib.stride_tricks.sliding_window_view(padded - ZERO_POINT, (size, size, 1))
    sums = np.einsum("yxcijk,oijc->yx" + ("c" if is_depthwise else "o"), windows, weights) + bias
    fraction, shift = np.frexp(scale)
    high = (sums * round(fraction * 2**31) + 2**30) >> 31
    steps = (high + 2 ** (-shift - 1)) >> -shift
    return np.clip(steps + ZERO_POINT, -128, 127).astype(np.int8)


def declare(model: Any, name: str, values: np.ndarray, scale: float, zero_point: int = 0) -> int:
    """A tensor whose zero point is 0 is a constant."""
    tensor = schema.TensorT(name=name, shape=list(values.shape))
    tensor.type = getattr(schema.TensorType, values.dtype.name.upper())
    tensor.quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero_point])
    if zero_point == 0:
        tensor.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT(data=values.ravel().view(np.uint8)))
    model.subgraphs[0].tensors.append(tensor)
    return len(model.subgraphs[0].tensors) - 1


def main() -> None:
    random = np.random.default_rng(5)
    graph = schema.SubGraphT(tensors=[], inputs=[0], operators=[])
    model = schema.ModelT(3, operatorCodes=[], subgraphs=[graph], buffers=[schema.BufferT()])
    x = random.integers(-128, 128, (SIDE, SIDE, 3), np.int8)
    np.save(HERE / "input.npy", x[None])
    (HERE / "device").mkdir(exist_ok=True)
    last = declare(model, "picture", x[None], float(SCALE), ZERO_POINT)
    for name, builtin, shape in LAYERS:
        weights = random.integers(-100, 128, shape, np.int8)
        channels = shape[3] if shape[0] == 1 else shape[0]
        bias = random.integers(-2000, 2000, channels, np.int32)
        scale = float(np.float32(0.0071 / np.sqrt(weights.size / channels)))
        operands = [
            last,
            declare(model, f"{name}_weights", weights, scale),
            declare(model, f"{name}_bias", bias, float(SCALE) * scale),
        ]
        x = device(x, weights, bias, scale)
        x.tofile(HERE / "device" / f"{name}.bin")
        last = declare(model, name, x[None], float(SCALE), ZERO_POINT)
        kind = "DepthwiseConv2DOptions" if shape[0] == 1 else "Conv2DOptions"
        options = getattr(schema, f"{kind}T")(strideH=1, strideW=1)
        options.depthMultiplier = 1
        options.fusedActivationFunction = schema.ActivationFunctionType.RELU
        code = getattr(schema.BuiltinOperator, builtin)
        node = schema.OperatorT(len(model.operatorCodes), operands, [last])
        node.builtinOptionsType, node.builtinOptions = getattr(schema.BuiltinOptions, kind), options
        model.operatorCodes.append(schema.OperatorCodeT(code, builtinCode=code))
        graph.operators.append(node)
    graph.outputs = [last]
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), b"TFL3")
    (HERE / "model.tflite").write_bytes(builder.Output())


if __name__ == "__main__":
    main()
