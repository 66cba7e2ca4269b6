"""Runs a call on one of PyTorch's quantized back ends."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from calls import Call, Dice, NotInEngine, Tensor
from torch.nn import functional

kernels = torch.ops.quantized
TYPES = {"int8": torch.qint8, "uint8": torch.quint8}


def loaded(tensor: Tensor) -> Any:
    data = torch.from_numpy(tensor.data)
    if tensor.scale is None:
        return data
    if tensor.axis is None:
        return torch._make_per_tensor_quantized_tensor(data, *quantization(tensor))
    scales = torch.from_numpy(tensor.scale).double()
    zero_points = torch.full(scales.shape, tensor.zero_point)
    return torch._make_per_channel_quantized_tensor(data, scales, zero_points, tensor.axis)


def quantization(tensor: Tensor) -> tuple[float, int]:
    return float(tensor.scale), tensor.zero_point


def fused(call: Call, name: str) -> Callable:
    """The kernel, with the only activation that PyTorch fuses."""
    if call.attrs.pop("activation") != "relu":
        return getattr(kernels, name)
    call.attrs["activation"] = "relu"
    return getattr(kernels, name + "_relu")


def padded(call: Call) -> list[int]:
    """Makes the padding the same on both sides, and the tensors NCHW."""
    padding = call.pads()[:2]
    call.attrs["padding"] = padding * 2
    call.put_channels_first()
    return padding


def weighted(call: Call, _: Dice) -> Any:
    x, weights, bias = call.inputs
    if weights.dtype == "uint8":
        weights.dtype, weights.zero_point = "int8", weights.zero_point - 128
        weights.data = (weights.data ^ 128).view(np.int8)
    if torch.backends.quantized.engine == "fbgemm":
        weights.data //= 2  # without VNNI, a pair of larger products saturates
    bias.dtype, bias.data = "float32", np.float32(bias.data * x.scale * weights.scale)
    if call.op == "fully_connected":
        kernel, packed = (
            fused(call, "linear"),
            kernels.linear_prepack(loaded(weights), loaded(bias)),
        )
    elif call.op == "transpose_conv2d":
        del call.attrs["activation"]
        geometry = call.attrs["stride"], padded(call), [0, 0], [1, 1], 1
        packed = kernels.conv_transpose2d_prepack(loaded(weights), loaded(bias), *geometry)
        kernel = kernels.conv_transpose2d
    else:
        geometry = call.attrs["stride"], padded(call), call.attrs["dilation"]  # type: ignore[assignment]
        groups = call.attrs.get("groups", 1)
        packed = kernels.conv2d_prepack(loaded(weights), loaded(bias), *geometry, groups)
        kernel = fused(call, "conv2d")
    return kernel(loaded(x), packed, *quantization(call.outputs[0]))


def pool(call: Call, dice: Dice) -> Any:
    del call.attrs["activation"]
    geometry = call.attrs["window"], call.attrs["stride"], padded(call)
    options = {"ceil_mode": dice.flip()}
    if call.op == "avg_pool2d":
        options["count_include_pad"] = dice.flip()
    call.attrs |= options
    function, x, y = getattr(functional, call.op), call.inputs[0], call.outputs[0]
    if dice.flip():
        return function(loaded(x), *geometry, **options)
    x.rearrange("NCHW", "NHWC")
    y.layout = "NHWC"
    return function(loaded(x).permute(0, 3, 1, 2), *geometry, **options).permute(0, 2, 3, 1)


def quantize(call: Call, _: Dice) -> Any:
    reals, y = loaded(*call.inputs), call.outputs[0]
    if y.axis is None:
        return torch.quantize_per_tensor(reals, *quantization(y), TYPES[y.dtype])
    scales = torch.from_numpy(y.scale).double()
    zero_points = torch.full(scales.shape, y.zero_point)
    return torch.quantize_per_channel(reals, scales, zero_points, y.axis, TYPES[y.dtype])


def binary(call: Call, _: Dice) -> Any:
    call.inputs.sort(key=lambda tensor: -tensor.data.size)  # only the second may broadcast
    return fused(call, call.op)(*map(loaded, call.inputs), *quantization(call.outputs[0]))


FUNCTIONS: dict[str, Callable[[Call, Dice], Any]] = {
    "quantize": quantize,
    "dequantize": lambda call, _: loaded(*call.inputs).dequantize(),
    "conv2d": weighted,
    "depthwise_conv2d": weighted,
    "transpose_conv2d": weighted,
    "fully_connected": weighted,
    "max_pool2d": pool,
    "avg_pool2d": pool,
    "add": binary,
    "mul": binary,
    "sigmoid": lambda call, _: torch.sigmoid(loaded(*call.inputs)),
    "concat": lambda call, _: kernels.cat(
        [*map(loaded, call.inputs)], call.attrs["axis"], *quantization(*call.outputs)
    ),
}


def run(engine: str, call: Call, dice: Dice) -> list[np.ndarray]:
    if call.op not in FUNCTIONS or "int16" in (call.inputs[0].dtype, call.outputs[0].dtype):
        raise NotInEngine
    torch.set_num_threads(1)
    torch.backends.quantized.engine = engine.removeprefix("pytorch-")
    result = FUNCTIONS[call.op](call, dice)
    return [(result.int_repr() if result.is_quantized else result).numpy()]


REFUSALS = (RuntimeError,)
