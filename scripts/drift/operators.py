"""Random calls of each operator, in NHWC. A new operator is a row of OPERATORS, and one in the
runner of each engine that has it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from calls import Call, Dice, Tensor

Attributes = dict[str, Any]


def activation(dice: Dice) -> Attributes:
    return {"activation": dice.pick("none", "none", "none", "relu", "relu6", "relu_n1_to_1")}


def quantize(dice: Dice, op: str, dtype: str) -> Call:
    codes = dice.input(dtype, dice.shape())
    if op == "dequantize":
        return Call(op, [codes], [Tensor("float32", codes.shape)])
    steps = dice.random.choice([0.5, 0.5, 0.5, 0.3, -9.0, 9.0], codes.shape)
    reals = np.float32(codes.reals() + steps * codes.scale)
    return Call(op, [Tensor("float32", codes.shape, data=reals)], [codes.alike(codes.shape)])


def requantize(dice: Dice, op: str, dtype: str) -> Call:
    x = dice.input(dtype, [2, 259])
    other = dice.pick(dtype, "int8", "int16" if dtype != "uint8" else "uint8")
    return Call(op, [x], [dice.holding(other, x.reals() * dice.pick(0.6, 1, 1.4, 2, 6, 200))])


def per_channel(dice: Dice, op: str, dtype: str) -> Call:
    call = quantize(dice, op.removesuffix("_per_channel"), dtype)
    codes = call.inputs[0] if call.op == "dequantize" else call.outputs[0]
    codes.axis = 0
    codes.scale = np.float32(codes.scale * 2.0 ** dice.random.integers(0, 3, codes.shape[0]))
    return call


def sliding(dice: Dice, op: str) -> tuple[Attributes, list[int], list[int], list[int]]:
    """The attributes, the window, and the batch, height and width of the input and the output."""
    window = dice.pick([1, 1], [3, 3], [3, 3], [2, 2], [5, 5], [2, 3], [4, 1])
    stride = dice.pick([1, 1], [1, 1], [2, 2], [1, 2], [3, 2])
    attrs: Attributes = {"stride": stride, "padding": dice.pick("same", "valid")}
    reach = np.array(window)
    if op in ("conv2d", "depthwise_conv2d"):
        attrs["dilation"] = dice.pick([1, 1], [1, 1], [1, 1], [2, 2], [1, 3])
        reach = (reach - 1) * attrs["dilation"] + 1
    large = reach + dice.random.integers(2, 6, 2)
    small = ((large - reach) if attrs["padding"] == "valid" else large - 1) // stride + 1
    sizes = (small, large) if op == "transpose_conv2d" else (large, small)
    batch = dice.pick(1, 1, 2)
    return attrs | activation(dice), window, *([batch, *size.tolist()] for size in sizes)  # type: ignore[return-value]


def weighted(dice: Dice, op: str, dtype: str) -> Call:
    depth, units, axis = dice.channels(), dice.channels(), 0
    if op == "fully_connected":
        attrs, before = activation(dice), [dice.between(1, 20)]
        shape, after = [units, depth], before
    else:
        attrs, window, before, after = sliding(dice, op)
        shape = [units, *window, depth]
    if op == "depthwise_conv2d":
        units, axis = depth * dice.pick(1, 1, 1, 2), 3
        shape = [1, *window, units]
    elif op == "conv2d" and depth % 2 == units % 2 == 0 and dice.flip():
        attrs["groups"], shape[3] = 2, depth // 2

    # Small codes give small sums, of which many fall on a tie.
    spread, weight_spread = dice.pick((2**16, 127), (2**16, 3), (9, 4))
    x = dice.input(dtype, [*before, depth], spread * (40 if dtype == "int16" else 1))
    weights = Tensor("int8", shape, dice.scale(dice.random.uniform(0.002, 0.02)))
    if dtype == "uint8" and dice.pick(True, True, False):
        weights.dtype, weights.zero_point = "uint8", dice.between(120, 135)
    elif units > 1 and dice.flip():
        weights.scale = dice.scale(weights.scale * dice.random.uniform(0.4, 1, units))
        weights.axis = axis
    dice.fill(weights, weight_spread)
    taps = weights.data.size / units
    typical = math.sqrt(np.mean((x.reals() / x.scale) ** 2) * taps / 3) * weight_spread + 1
    bias = Tensor(dice.pick("int64", "int64", "int32") if dtype == "int16" else "int32", [units])
    bias.data = dice.random.normal(0, typical / 3, units).astype(bias.dtype)
    reach = 2.5 * max(typical, 100) * x.scale * np.max(weights.scale)
    y = dice.covering(dtype, [*after, units], -reach * dice.random.uniform(0.5, 1), reach)
    return Call(op, [x, weights, bias], [y], attrs)


def matmul(dice: Dice, op: str, dtype: str) -> Call:
    batch, rows, depth, columns = (
        dice.between(1, 2),
        dice.between(1, 9),
        *(dice.channels() for _ in "ab"),
    )
    spread = dice.pick(2**16, 9) * (40 if dtype == "int16" else 1)
    left = dice.input(dtype, [batch, rows, depth], spread)
    right = dice.input(dtype, [dice.pick(batch, batch, 1), depth, columns], spread)
    if dice.flip():
        right.zero_point = 0 if dtype != "uint8" else 128
        dice.fill(right, spread)
    y, transposes = dice.holding(dtype, left.reals() @ right.reals()), dice.pick(False, False, True)
    if transposes:
        right.data = np.ascontiguousarray(right.data.swapaxes(1, 2))
        right.shape = right.data.shape
    return Call(op, [left, right], [y], {"transpose_right": transposes})


def table(dice: Dice, op: str, dtype: str) -> Call:
    """Neighbouring entries of an int16 table must be less than 2^15 apart."""
    x, is_wide = dice.fill(Tensor(dtype, dice.shape())), dtype == "int16"
    entries = dice.fill(Tensor(dtype, [513 if is_wide else 256]), 16000)
    return Call(op, [x, entries], [Tensor("int32" if is_wide else dtype, x.shape)])


def pool(dice: Dice, op: str, dtype: str) -> Call:
    attrs, window, before, after = sliding(dice, op)
    if dice.between(0, 5) == 0:
        attrs["padding"], window, after = "valid", before[1:], [before[0], 1, 1]
    x = dice.input(dtype, [*before, dice.channels()])
    return Call(op, [x], [x.alike([*after, x.shape[3]])], attrs | {"window": window})


def binary(function: Callable, dice: Dice, op: str, dtype: str) -> Call:
    shape = dice.shape()
    shapes = [shape, dice.pick(shape, shape, shape, shape[-1:], [*shape[:-1], 1], [1])]
    a, b = (dice.input(dtype, shape) for shape in shapes[:: dice.pick(1, 1, -1)])
    if dice.between(0, 9) == 0:  # too far apart for some kernels
        b.scale = dice.scale(b.scale / 2000)
    return Call(op, [a, b], [dice.holding(dtype, function(a.reals(), b.reals()))], activation(dice))


def curve(function: Callable, dice: Dice, op: str, dtype: str, **choices: Any) -> Call:
    """`choices` lists the values of each attribute, which `function` takes after the reals."""
    attrs = {key: dice.pick(*values) for key, values in choices.items()}
    x = dice.input(dtype, [2, 259])
    reals = function(x.reals(), *attrs.values()) * dice.pick(1, 1, 2)
    return Call(op, [x], [dice.holding(dtype, reals)], attrs)


def bounded(low: int, dice: Dice, op: str, dtype: str) -> Call:
    """For results from `low` to 1, whose quantization the engines prescribe."""
    x = dice.input(dtype, dice.shape() if op == "softmax" else [2, 259])
    y = Tensor(dtype, x.shape, np.float32(2**-15))
    if dtype == "int16" and dice.between(0, 3) == 0:  # Q3.12 has kernels of its own
        x.scale = np.float32(2.0 ** dice.pick(-12, -11))
    if dtype != "int16":
        y.scale, y.zero_point = np.float32((1 - low) / 256), np.iinfo(dtype).min - 128 * low
    return Call(op, [x], [y], {"beta": dice.pick(1, 1, 0.5, 1.25)} if op == "softmax" else {})


def reduction(function: Callable, dice: Dice, op: str, dtype: str) -> Call:
    x = dice.input(dtype, dice.shape(4))
    attrs: Attributes = {"axes": dice.pick([1, 2], [1, 2], [3], [1], [0, 2])}
    attrs["keep_dims"] = dice.flip()
    reals = function(x.reals(), tuple(attrs["axes"]), keepdims=attrs["keep_dims"])
    return Call(op, [x], [dice.pick(x.alike(reals.shape), dice.holding(dtype, reals))], attrs)


def arg_extreme(dice: Dice, op: str, dtype: str) -> Call:
    x = dice.input(dtype, dice.shape(), dice.pick(3, 2**16))
    axis = dice.between(0, len(x.shape) - 1)
    return Call(op, [x], [Tensor("int32", x.data.max(axis).shape)], {"axis": axis})


def resize(dice: Dice, op: str, dtype: str) -> Call:
    x = dice.input(dtype, [1, *dice.shape(3)])
    size = [dice.pick(2 * extent, dice.between(2, 11)) for extent in x.shape[1:3]]
    attrs: Attributes = dice.pick({}, {"align_corners": True}, {"half_pixel_centers": True})
    return Call(op, [x], [x.alike([1, *size, x.shape[3]])], attrs | {"size": size})


def concat(dice: Dice, op: str, dtype: str) -> Call:
    first = dice.input(dtype, dice.shape())
    second = dice.pick(dice.fill(first.alike(first.shape)), dice.input(dtype, first.shape))
    axis = dice.between(0, len(first.shape) - 1)
    shape = np.concatenate([first.data, second.data], axis).shape
    return Call(op, [first, second], [first.alike(shape)], {"axis": axis})


def move(function: Callable, dice: Dice, op: str, dtype: str, **choices: Any) -> Call:
    """As `curve`, on an image whose extents are multiples of 2, 2 and 4."""
    attrs = {key: dice.pick(*values) for key, values in choices.items()}
    x = dice.input(
        dtype, [2, 2 * dice.between(1, 2), 2 * dice.between(1, 3), 4 * dice.between(1, 5)]
    )
    return Call(op, [x], [x.alike(function(x.data, *attrs.values()).shape)], attrs)


OPERATORS: dict[str, Callable[[Dice, str, str], Call]] = {
    "quantize": quantize,
    "dequantize": quantize,
    "quantize_per_channel": per_channel,
    "dequantize_per_channel": per_channel,
    "requantize": requantize,
    "conv2d": weighted,
    "depthwise_conv2d": weighted,
    "transpose_conv2d": weighted,
    "fully_connected": weighted,
    "matmul": matmul,
    "max_pool2d": pool,
    "avg_pool2d": pool,
    "add": partial(binary, np.add),
    "sub": partial(binary, np.subtract),
    "mul": partial(binary, np.multiply),
    "relu": partial(curve, lambda x, _: x.clip(-1), activation=["relu", "relu6", "relu_n1_to_1"]),
    "clip": partial(curve, np.clip, min=[0], max=[1]),
    "leaky_relu": partial(
        curve, lambda x, a: np.maximum(x, a * x), alpha=[0.001, 0.01, 0.125, 0.2, 0.3, -0.25]
    ),
    "hard_swish": partial(curve, lambda x: x * (x + 3).clip(0, 6) / 6),
    "sigmoid": partial(bounded, 0),
    "tanh": partial(bounded, -1),
    "table": table,
    "softmax": partial(bounded, 0),
    "mean": partial(reduction, np.mean),
    "arg_max": arg_extreme,
    "arg_min": arg_extreme,
    "resize_bilinear": resize,
    "resize_nearest": resize,
    "concat": concat,
    "transpose": partial(move, np.transpose, perm=[[0, 3, 1, 2], [2, 1, 0, 3]]),
    "pad": partial(move, np.pad, pads=[[[0, 0], [1, 2], [0, 1], [0, 0]], [[0, 1]] * 4]),
}
