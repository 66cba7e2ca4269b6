"""Runs a call on TOSA's reference model. A layer is the operator and then a RESCALE."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from calls import Call, Dice, NotInEngine, Tensor
from tosa_tools import tosa_reference_model as reference
from tosa_tools import tosa_serializer as tosa

MODES = {
    "double_round": "DOUBLE_ROUND",
    "single_round": "SINGLE_ROUND",
    "fp32_even": "INEXACT_ROUND",
}
PROPAGATE = tosa.NanPropagationMode.PROPAGATE


def type_of(dtype: str) -> Any:
    """TOSA's integers have no sign, and its widest sum has 48 bits."""
    return getattr(tosa.DType, dtype.removeprefix("u").replace("64", "48").upper())


class Graph:
    def __init__(self, x: Tensor) -> None:
        self.writer = tosa.TosaSerializer()
        self.input_shape = x.shape
        self.last = self.writer.addPlaceholder(list(x.shape), type_of(x.dtype))

    def constant(self, values: Any, dtype: str) -> Any:
        values = np.atleast_1d(values).astype(dtype).view(dtype.removeprefix("u"))
        return self.writer.addConst(list(values.shape), type_of(dtype), values)

    def extents(self, values: Sequence[int]) -> Any:
        return self.writer.addConst([len(values)], tosa.DType.SHAPE, np.array(values, np.int64))

    def zero_point(self, tensor: Tensor) -> Any:
        return self.constant(tensor.zero_point, tensor.dtype)

    def add(self, name: str, operands: list[Any], settings: Sequence[Any], result: Tensor) -> None:
        """Applies the operator to the last result and these operands."""
        attribute = tosa.TosaSerializerAttribute()
        spelt = name.title().replace("_", "").replace("2D", "2d").replace("Matmul", "MatMul")
        getattr(attribute, spelt + "Attribute")(*settings)
        names = [operand.name for operand in [self.last, *operands]]
        self.last = self.writer.addIntermediate(list(result.shape), type_of(result.dtype))
        self.writer.addOperator(getattr(tosa.Op, name), names, [self.last.name], attribute)


def rescale(graph: Graph, call: Call, dice: Dice, x: Tensor, y: Tensor | None = None) -> None:
    """TOSA knows no scales, so the case states the integers, unless `y` stands for its output. A
    48-bit sum takes 16 bits of them."""
    is_stated, y, bits = y is None, y or call.outputs[0], 15 if x.dtype == "int64" else 31
    pairs = [math.frexp(scale / float(y.scale)) for scale in np.atleast_1d(x.scale).tolist()]
    multipliers = [min(round(fraction * 2**bits), 2**bits - 1) for fraction, _ in pairs]
    if is_stated:
        call.attrs["multiplier"] = [multiplier << (31 - bits) for multiplier in multipliers]
        call.attrs["shift"] = [exponent for _, exponent in pairs]
    call.rounding = (call.rounding or dice.pick(*MODES)) if bits == 31 else None
    operands = [
        graph.constant(multipliers, f"int{bits + 1}"),
        graph.constant([bits - exponent for _, exponent in pairs], "int8"),
        graph.zero_point(x),
        graph.zero_point(y),
    ]
    mode = getattr(tosa.RoundingMode, MODES[call.rounding or "single_round"])
    settings = bits == 31, mode, len(pairs) > 1, x.dtype == "uint8", y.dtype == "uint8"
    graph.add("RESCALE", operands, settings, y)


def exact_pads(call: Call) -> list[int]:
    """As [top, bottom, left, right]. The last window must end where the padding does, so the
    input loses any rows and columns that none reads."""
    top, left, bottom, right = call.attrs["padding"] = call.pads()
    x, y = call.inputs[0], call.outputs[0]
    steps = zip(call.window(), call.attrs["stride"], call.attrs.get("dilation", [1, 1]))
    height, width = (
        (positions - 1) * stride + (taps - 1) * dilation + 1 - padding
        for (taps, stride, dilation), positions, padding in zip(
            steps, y.shape[1:3], (top + bottom, left + right)
        )
    )
    if call.op != "transpose_conv2d":
        x.data = x.data[:, :height, :width]
        x.shape = x.data.shape
    return [top, bottom, left, right]


def convolution(call: Call, dice: Dice) -> Graph:
    (x, weights, bias), y = call.inputs, call.outputs[0]
    if x.dtype == "uint8" or "groups" in call.attrs:
        raise NotInEngine
    del call.attrs["activation"]
    bias.dtype = "int64" if x.dtype == "int16" else "int32"
    sums = Tensor(bias.dtype, y.shape, np.float64(x.scale) * weights.scale)
    taps, pads, stride = weights.data, exact_pads(call), call.attrs["stride"]
    if call.op == "depthwise_conv2d":
        taps = taps.reshape(*call.window(), x.shape[3], -1)
    if call.op == "transpose_conv2d":
        full = (np.array(x.shape[1:3]) - 1) * stride + call.window()
        ends = (y.shape[1:3] - full + pads[::2]).tolist()
        geometry = [[-pads[0], ends[0], -pads[2], ends[1]], stride]
    else:
        geometry = [pads, stride, call.attrs["dilation"]]
    graph = Graph(x)
    operands = [graph.constant(taps, "int8"), graph.constant(bias.data, bias.dtype)]
    operands += [graph.zero_point(x), graph.zero_point(weights)]
    graph.add(call.op.upper(), operands, [*geometry, False, type_of(sums.dtype)], sums)
    rescale(graph, call, dice, sums)
    return graph


def fully_connected(call: Call, dice: Dice) -> Graph:
    """TOSA has it as a convolution of single pixels."""
    x, weights, bias = call.inputs
    pixels = [replace(t, shape=[t.shape[0], 1, 1, t.shape[1]]) for t in (x, weights, *call.outputs)]
    for tensor in pixels[:2]:
        tensor.data = tensor.data.reshape(tensor.shape)
    geometry = {"stride": [1, 1], "dilation": [1, 1]}
    layer = Call("conv2d", [*pixels[:2], bias], pixels[2:], call.attrs | geometry)
    graph = convolution(layer, dice)
    call.attrs = {key: layer.attrs[key] for key in ("multiplier", "shift")}
    call.rounding = layer.rounding
    return graph


def matmul(call: Call, dice: Dice) -> Graph:
    (left, right), y = call.inputs, call.outputs[0]
    if left.dtype == "uint8" or any(call.attrs.values()) or left.shape[:-2] != right.shape[:-2]:
        raise NotInEngine
    sums = Tensor("int64" if left.dtype == "int16" else "int32", y.shape)
    graph = Graph(left)
    operands = [graph.constant(right.data, right.dtype), *map(graph.zero_point, call.inputs)]
    graph.add("MATMUL", operands, [], sums)
    if sums.dtype == "int32" and dice.between(0, 3) == 0:
        call.outputs[0] = sums
    else:
        rescale(graph, call, dice, replace(sums, scale=np.float64(left.scale) * right.scale))
    return graph


def table(call: Call, _: Dice) -> Graph:
    x, entries = call.inputs
    if x.dtype == "uint8":
        raise NotInEngine
    graph = Graph(x)
    graph.add("TABLE", [graph.constant(entries.data, entries.dtype)], [], call.outputs[0])
    return graph


def resize(call: Call, dice: Dice) -> Graph:
    """With the ratios in their lowest terms. A bilinear result is then divided by its weights."""
    x, y, is_nearest = call.inputs[0], call.outputs[0], call.op == "resize_nearest"
    if x.dtype == "uint8":
        raise NotInEngine
    aligns, centres = (int(key in call.attrs) for key in ("align_corners", "half_pixel_centers"))
    scale, offsets, borders = [], [], []
    for before, after in zip(x.shape[1:3], y.shape[1:3]):
        unit, step = 2 * (after - aligns), 2 * (before - aligns)
        # TOSA takes the nearest cell, and without aligned corners the one below is wanted.
        offset = (step * centres - unit * (centres or (is_nearest and not aligns))) // 2
        unit, step, offset = (n // math.gcd(unit, step, offset) for n in (unit, step, offset))
        scale += [unit, step]
        offsets.append(offset)
        borders.append(step * (after - 1) - unit * (before - 1) + offset)
    graph = Graph(x)
    operands = [graph.extents(values) for values in (scale, offsets, borders)]
    if is_nearest:
        graph.add("RESIZE", operands, [tosa.ResizeMode.NEAREST], y)
    else:
        sums = Tensor(
            "int64" if x.dtype == "int16" else "int32", y.shape, 1 / (scale[0] * scale[2])
        )
        graph.add("RESIZE", operands, [tosa.ResizeMode.BILINEAR], sums)
        rescale(graph, call, dice, sums, Tensor(y.dtype, y.shape, 1))
    return graph


def pool(call: Call, dice: Dice) -> Graph:
    x, y = call.inputs[0], call.outputs[0]
    if x.dtype == "uint8":
        raise NotInEngine
    del call.attrs["activation"]
    geometry = call.attrs["window"], call.attrs["stride"], exact_pads(call)
    graph = Graph(x)
    if call.op == "max_pool2d":
        graph.add("MAX_POOL2D", [], [*geometry, PROPAGATE], y)
    else:
        if x.dtype == "int8" and dice.flip():
            y.zero_point = dice.between(-40, 40)
        zero_points = [graph.zero_point(x), graph.zero_point(y)]
        graph.add("AVG_POOL2D", zero_points, [*geometry, tosa.DType.INT32], y)
    return graph


def requantize(call: Call, dice: Dice) -> Graph:
    if call.inputs[0].dtype == call.outputs[0].dtype == "uint8":
        raise NotInEngine
    graph = Graph(call.inputs[0])
    rescale(graph, call, dice, call.inputs[0])
    return graph


GRAPHS: dict[str, Callable[[Call, Dice], Graph]] = {
    "requantize": requantize,
    "conv2d": convolution,
    "depthwise_conv2d": convolution,
    "transpose_conv2d": convolution,
    "fully_connected": fully_connected,
    "matmul": matmul,
    "table": table,
    "resize_bilinear": resize,
    "resize_nearest": resize,
    "max_pool2d": pool,
    "avg_pool2d": pool,
}


def joined(call: Call, dice: Dice) -> np.ndarray:
    """CONCAT only copies, so a RESCALE brings each input to the output's quantization first."""
    pieces, mode = [], dice.pick(*MODES)
    for piece in call.inputs:
        step = Call("requantize", [piece], [call.outputs[0].alike(piece.shape)], rounding=mode)
        pieces += run("tosa", step, dice)
    call.rounding = mode
    return np.concatenate(pieces, call.attrs["axis"])


def run(_: str, call: Call, dice: Dice) -> list[np.ndarray]:
    if call.op == "concat":
        return [joined(call, dice)]
    if call.op not in GRAPHS:
        raise NotInEngine
    graph, x, y = GRAPHS[call.op](call, dice), call.inputs[0], call.outputs[0]
    graph.writer.addOutputTensor(graph.last)
    codes = np.ascontiguousarray(x.data).view(x.dtype.removeprefix("u")).reshape(graph.input_shape)
    outputs, status = reference.run(graph.writer.serialize(), [codes])
    if status != reference.GraphStatus.TOSA_VALID:
        raise ValueError(status)
    return [outputs[0].view(y.dtype).reshape(y.shape)]


REFUSALS = (ValueError,)
