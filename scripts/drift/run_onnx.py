"""Runs a call as one integer node, or a float one between its quantizers, on ONNX Runtime or
onnx's evaluator."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
from calls import Call, Dice, NotInEngine, Tensor
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as errors

# The node's type, its operands and its attributes. A Tensor is fed, and an array is a constant.
Node = tuple[str, list[Any], dict[str, Any]]
CONTRIB = "com.microsoft"
# In place of a domain: the node runs between DequantizeLinear and QuantizeLinear.
GROUP = "group"


def quantization(tensor: Tensor) -> list[np.ndarray]:
    scale = np.asarray(tensor.scale)
    return [scale, np.full(scale.shape, tensor.zero_point, tensor.dtype)]


def quantized(*tensors: Tensor) -> list[Any]:
    return [operand for tensor in tensors for operand in (tensor, *quantization(tensor))]


def product(call: Call) -> list[Any]:
    x, weights, _ = call.inputs
    return [*quantized(x), weights.data, *quantization(weights)]


def sliding(call: Call) -> dict[str, Any]:
    call.attrs["padding"] = call.pads()
    attributes = {"kernel_shape": list(call.window()), "strides": call.attrs["stride"]}
    call.put_channels_first()
    return attributes | {"pads": call.attrs["padding"]}


def convolution(call: Call, dice: Dice) -> Node:
    was_depthwise = call.op == "depthwise_conv2d"
    attributes = sliding(call)
    attributes |= {
        "dilations": call.attrs["dilation"],
        "group": call.attrs.get("groups", 1),
    }
    if was_depthwise and dice.flip():
        call.op = "depthwise_conv2d"
        del call.attrs["groups"]
    operands = [*product(call), *quantization(call.outputs[0]), call.inputs[2].data]
    return "QLinearConv", operands, attributes


def fully_connected(call: Call, dice: Dice) -> Node:
    result = quantization(call.outputs[0])
    if dice.flip():
        return (
            f"{CONTRIB}.QGemm",
            [*product(call), call.inputs[2].data, *result],
            {"transB": 1},
        )
    call.inputs[1].rearrange("OI", "IO")
    operands = product(call) + result
    del call.inputs[2]
    return "QLinearMatMul", operands, {}


def average_pool(call: Call, dice: Dice) -> Node:
    call.outputs[0] = dice.covering(call.inputs[0].dtype, call.outputs[0].shape, -3, 4)
    call.attrs["count_include_pad"] = dice.flip()
    attributes = sliding(call) | {"count_include_pad": int(call.attrs["count_include_pad"])}
    return contrib("QLinearAveragePool")(call, dice)[:2] + (attributes,)


def contrib(kind: str, *keys: str, **fixed: Any) -> Callable[[Call, Dice], Node]:
    """One of ONNX Runtime's own operators, with these attributes of the call."""
    return lambda call, _: (
        f"{CONTRIB}.{kind}",
        quantized(*call.inputs) + quantization(call.outputs[0]),
        {key: call.attrs[key] for key in keys} | fixed,
    )


def softmax(call: Call, dice: Dice) -> Node:
    del call.attrs["beta"]
    return contrib("QLinearSoftmax", axis=-1, opset=13)(call, dice)


def group(kind: str, *constants: Any, **attributes: Any) -> Callable[[Call, Dice], Node]:
    return lambda call, _: (f"{GROUP}.{kind}", [*call.inputs, *constants], attributes)


def clip(call: Call, dice: Dice) -> Node:
    bounds = call.attrs.get("min", 0), call.attrs.get("max", np.inf)
    return group("Clip", *(np.asarray(bound, np.float32) for bound in bounds))(call, dice)


def mean(call: Call, dice: Dice) -> Node:
    keep = int(call.attrs.get("keep_dims", False))
    return group("ReduceMean", np.asarray(call.attrs["axes"]), keepdims=keep)(call, dice)


def arg_extreme(call: Call, _: Dice) -> Node:
    call.outputs[0].dtype = "int64"
    kind = "ArgMax" if call.op == "arg_max" else "ArgMin"
    return kind, call.inputs, {"axis": call.attrs["axis"], "keepdims": 0}


def resize(call: Call, dice: Dice) -> Node:
    call.put_channels_first()
    corners, centres = (
        call.attrs.get("align_corners"),
        call.attrs.get("half_pixel_centers"),
    )
    mode = "align_corners" if corners else "half_pixel" if centres else "asymmetric"
    unused = np.zeros(0, np.float32)
    operands = [unused, unused, np.asarray(call.outputs[0].shape)]
    attributes = {"coordinate_transformation_mode": mode}
    if call.op == "resize_bilinear":
        return group("Resize", *operands, mode="linear", **attributes)(call, dice)
    # At other ratios its float32 arithmetic breaks ties in its own way.
    if corners or any(new % old for old, new in zip(call.inputs[0].shape, call.outputs[0].shape)):
        raise NotInEngine
    rounding = "round_prefer_ceil" if centres else "floor"
    return "Resize", call.inputs + operands, attributes | {"nearest_mode": rounding}


def transposed(call: Call, dice: Dice) -> Node:
    attributes = sliding(call)
    x, weights, bias = call.inputs
    bias.scale, bias.axis = x.scale * weights.scale, None if weights.axis is None else 0
    reach = (np.array(x.shape[2:]) - 1) * attributes["strides"] + attributes["kernel_shape"]
    cropped = reach - np.reshape(attributes["pads"], (2, 2)).sum(0)
    attributes["output_padding"] = (call.outputs[0].shape[2:] - cropped).tolist()
    return group("ConvTranspose", **attributes)(call, dice)


def nodes_of(name: str, named: dict[str, Any], attributes: Any, output: Tensor) -> list[Any]:
    """The nodes that write `result`. A group adds its scales and zero points to `named`."""
    domain, _, kind = name.rpartition(".")
    if domain != GROUP:
        return [helper.make_node(kind, list(named), ["result"], domain=domain, **attributes)]

    def cast(cast_kind: str, source: str, target: str, codes: Tensor) -> Any:
        parameters = dict(zip([f"{source}.scale", f"{source}.zero"], quantization(codes)))
        named.update(parameters)
        return helper.make_node(cast_kind, [source, *parameters], [target], axis=codes.axis or 0)

    tensors = {key: value for key, value in named.items() if isinstance(value, Tensor)}
    operands = [f"{key}.real" if key in tensors else key for key in named]
    return [
        *(cast("DequantizeLinear", key, f"{key}.real", value) for key, value in tensors.items()),
        helper.make_node(kind, operands, ["real"], **attributes),
        cast("QuantizeLinear", "real", "result", output),
    ]


NODES: dict[str, Callable[[Call, Dice], Node]] = {
    "quantize": lambda call, _: (
        "QuantizeLinear",
        call.inputs + quantization(*call.outputs),
        {},
    ),
    "dequantize": lambda call, _: ("DequantizeLinear", quantized(*call.inputs), {}),
    "conv2d": convolution,
    "depthwise_conv2d": convolution,
    "fully_connected": fully_connected,
    "max_pool2d": lambda call, _: ("MaxPool", call.inputs, sliding(call)),
    "avg_pool2d": average_pool,
    "add": contrib("QLinearAdd"),
    "mul": contrib("QLinearMul"),
    "leaky_relu": contrib("QLinearLeakyRelu", "alpha"),
    "sigmoid": contrib("QLinearSigmoid"),
    "softmax": softmax,
    "relu": clip,
    "clip": clip,
    "arg_max": arg_extreme,
    "arg_min": arg_extreme,
    "resize_nearest": resize,
    "resize_bilinear": resize,
    "sub": group("Sub"),
    "tanh": group("Tanh"),
    "hard_swish": group("HardSwish"),
    "mean": mean,
    "transpose_conv2d": transposed,
    "concat": lambda call, _: (
        f"{CONTRIB}.QLinearConcat",
        quantization(*call.outputs) + quantized(*call.inputs),
        call.attrs,
    ),
}


def run(engine: str, call: Call, dice: Dice) -> list[np.ndarray]:
    is_cast = call.op in ("quantize", "dequantize")
    if call.op not in NODES or (call.inputs[0].dtype == "int16" and not is_cast):
        raise NotInEngine
    call.attrs.pop("activation", None)
    name, operands, attributes = NODES[call.op](call, dice)
    if is_cast:
        attributes["axis"] = 0
    if engine == "onnx" and ("." in name or name in ("ArgMax", "ArgMin", "Resize")):
        raise NotInEngine
    if engine == "onnx" and name == "MaxPool" and attributes["strides"] == [1, 1]:
        top, left, bottom, right = attributes["pads"]
        # With these strides alone, the evaluator reads them in another order than ONNX's.
        attributes["pads"] = [top, bottom, left, right]
    named = {f"operand{index}": operand for index, operand in enumerate(operands)}
    feeds = {key: value.data for key, value in named.items() if isinstance(value, Tensor)}
    nodes = nodes_of(name, named, attributes, call.outputs[0])

    def declared(key: str, dtype: Any) -> Any:
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(key, code, None)

    graph = helper.make_graph(
        nodes,
        call.op,
        [declared(key, value.dtype) for key, value in feeds.items()],
        [declared("result", call.outputs[0].dtype)],
        [numpy_helper.from_array(value, key) for key, value in named.items() if key not in feeds],
    )
    # With QLinearMatMul of opset 21, ONNX Runtime ignores the option against saturation.
    opsets = [
        helper.make_opsetid("", 21 if is_cast else 19),
        helper.make_opsetid(CONTRIB, 1),
    ]
    model = helper.make_model(graph, ir_version=10, opset_imports=opsets)
    if engine == "onnx":
        return list(ReferenceEvaluator(model).run(None, feeds))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", "1")
    if name.startswith(GROUP):
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers).run(
        None, feeds
    )


REFUSALS = (
    errors.Fail,
    errors.NotImplemented,
    errors.InvalidGraph,
    RuntimeError,
    ValueError,
)
