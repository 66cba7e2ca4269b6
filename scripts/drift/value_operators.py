"""Random calls of the operators that take codes, plain integers and floats alike, and of those
that pick and place elements."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from calls import Call, Dice, Tensor

CODES = ("int8", "uint8", "int16")
Draw = Callable[[Dice, str, str], Call]


def plain(dice: Dice, dtype: str, shape: Sequence[int], low: int = -99, high: int = 99) -> Tensor:
    """A tensor without a scale."""
    values = dice.random.uniform(low, high, shape)
    data = values / 16 if dtype == "float32" else values > 0 if dtype == "bool" else values.round()
    return Tensor(dtype, shape, data=np.asarray(data).astype(dtype))


def values(dice: Dice, dtype: str, shape: Sequence[int], spread: int = 2**16) -> Tensor:
    return dice.input(dtype, shape, spread) if dtype in CODES else plain(dice, dtype, shape)


def sharing(dice: Dice, other: Tensor, shape: Sequence[int]) -> Tensor:
    """Other values with the same type and quantization."""
    return dice.fill(other.alike(shape)) if other.scale else plain(dice, other.dtype, shape)


def result(dice: Dice, function: Callable, *inputs: Tensor) -> Tensor:
    """An output for the real results, which is quantized if the inputs are."""
    if inputs[0].scale is None:
        return inputs[0].alike(inputs[0].shape)
    with np.errstate(all="ignore"):
        reals = function(*(tensor.reals() for tensor in inputs))
    return dice.holding(inputs[0].dtype, np.append(reals[np.isfinite(reals)], 0)).alike(reals.shape)


def function(real: Callable, dice: Dice, op: str, dtype: str) -> Call:
    x = values(dice, dtype, [2, 259] if dtype in CODES else dice.shape())
    if op in ("sqrt", "rsqrt", "log"):
        x.data = np.maximum(x.data, x.zero_point) if x.scale else np.abs(x.data)
    return Call(op, [x], [result(dice, real, x)])


def gelu(x: np.ndarray) -> np.ndarray:
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def operands(dice: Dice, dtype: str) -> list[Tensor]:
    shape = dice.shape()
    other = dice.pick(shape, shape, shape[-1:], [*shape[:-1], 1], [1])
    return [values(dice, dtype, shape), values(dice, dtype, other)]


def pair(real: Callable, dice: Dice, op: str, dtype: str) -> Call:
    a, b = operands(dice, dtype)
    if op == "prelu" and dtype == "int16":
        b = dice.input("int8", b.shape)
    if op in ("div", "floor_div", "floor_mod"):
        b.data[b.data == b.zero_point] = b.zero_point + (1 if b.zero_point < 100 else -1)
    if op in ("pow", "right_shift"):
        a.data, b.data = np.abs(a.data), np.abs(b.data) % 4
    if op in ("maximum", "minimum") and dice.pick(True, True, False):
        b = sharing(dice, a, b.shape)
        return Call(op, [a, b], [a.alike(a.shape)])
    y = result(dice, real, a, b)
    if op == "div" and y.scale:
        # For a quotient under half a step LiteRT may shift by 32 or more, which is undefined.
        least = 2 ** np.iinfo(dtype).bits // 12
        far = a.zero_point + (least if a.zero_point < np.iinfo(dtype).max - least else -least)
        a.data[np.abs(a.data.astype(int) - a.zero_point) < least] = far
        y.scale = min(y.scale, dice.scale(least * a.scale / np.abs(b.reals()).max()))
    takes_activation = op == "div" or op.startswith("integer_")
    attrs = {"activation": dice.pick("none", "none", "relu", "relu6")} if takes_activation else {}
    return Call(op, [a, b], [y], attrs)


def shifted(dice: Dice, op: str, dtype: str) -> Call:
    shape = dice.shape()
    both = [
        dice.fill(Tensor(dtype, shape, np.float32(2.0**-bits)))
        for bits in (12, dice.between(12, 17))
    ]
    attrs = {"activation": dice.pick("none", "relu", "relu6")}
    return Call(op, both[:: dice.pick(1, -1)], [both[0].alike(shape)], attrs)


def comparison(dice: Dice, op: str, dtype: str) -> Call:
    a, b = operands(dice, dtype)
    if a.shape == b.shape and a.scale:  # nearly the same reals
        limits = np.iinfo(dtype)
        b.data = (
            (np.rint(a.reals() / b.scale) + b.zero_point).clip(limits.min, limits.max).astype(dtype)
        )
    elif a.shape == b.shape:
        b.data = np.where(dice.random.random(a.shape) < 0.5, a.data, b.data)
    return Call(op, [a, b], [Tensor("bool", a.shape)])


def reduction(real: Callable | None, dice: Dice, op: str, dtype: str) -> Call:
    x = values(dice, dtype, [2, 3, 2, 4] if op == "reduce_prod" else dice.shape(4))
    axes = dice.pick([1, 2], [3], [1], [0, 2])
    keep = dice.flip()
    y = result(dice, partial(real, axis=tuple(axes)), x) if real else x
    shape = x.data.max(tuple(axes), keepdims=keep).shape
    return Call(op, [x], [y.alike(shape)], {"axes": axes, "keep_dims": keep})


def cumsum(dice: Dice, op: str, dtype: str) -> Call:
    attrs = {"axis": dice.between(-2, 1), "exclusive": dice.flip(), "reverse": dice.flip()}
    return Call(op, [plain(dice, dtype, dice.shape())], [Tensor(dtype, [])], attrs)


def along_rows(scale: float, zero_point: int, dice: Dice, op: str, dtype: str) -> Call:
    """The engines prescribe the output's quantization, with this zero point in int8."""
    x = values(dice, dtype, dice.shape(), dice.pick(3, 2**16, 2**16))
    y = Tensor(dtype, x.shape, np.float32(scale), zero_point + (128 if dtype == "uint8" else 0))
    return Call(op, [x], [y if x.scale else x.alike(x.shape)])


def cast(dice: Dice, op: str, dtype: str) -> Call:
    x = plain(dice, dtype, dice.shape(2), 0 if dtype == "uint8" else -99)
    wide = ("int16", "int32", "int64", "float32", "bool")
    return Call(op, [x], [Tensor(dice.pick(*wide, *["uint8"] * (dtype != "float32")), x.shape)])


def indices(dice: Dice, limits: Any, shape: Sequence[int]) -> Tensor:
    dtype = dice.pick("int32", "int64")
    return Tensor(dtype, shape, data=dice.random.integers(limits, size=shape).astype(dtype))


def mover(dice: Dice, op: str, dtype: str) -> Call:
    """Each entry gives the inputs and the attributes, for an input `x` of shape [n, h, c]."""
    n, h, c = shape = [dice.between(2, 3), dice.between(3, 5), dice.between(3, 9)]
    x, axis = values(dice, dtype, shape), dice.between(1, 2)
    like = partial(sharing, dice, x)
    depth = dice.between(1, 2)
    tuples = indices(dice, shape[:depth], [4, depth])
    zeros = Tensor(dtype, shape, x.scale, x.zero_point, np.zeros(shape, dtype))
    choices: dict[str, Callable[[], tuple[list[Tensor], dict[str, Any]]]] = {
        "gather": lambda: (
            [x, indices(dice, shape[axis], [n, 2])],
            {"axis": axis, "batch_dims": dice.between(0, 1)},
        ),
        "gather_nd": lambda: ([x, tuples], {}),
        "select": lambda: ([plain(dice, "bool", dice.pick(shape, [h, 1])), x, like([c])], {}),
        "one_hot": lambda: (
            [indices(dice, 5, [n, h]), like([]), like([])],
            {"depth": 4, "axis": dice.between(-1, 2)},
        ),
        "reverse_sequence": lambda: ([x, indices(dice, h + 1, [n])], {"axis": 1, "batch_axis": 0}),
        "scatter_nd": lambda: (
            [zeros, plain(dice, "int32", [4, depth], 0, 1), like([4, *shape[depth:]])],
            {"reduction": "add"},
        ),
        "update_slice": lambda: ([x, like([1, 2, 3]), plain(dice, "int32", [3], -1, 4)], {}),
        "set_diagonal": lambda: ([x, like([n, min(h, c)])], {}),
        "strided_slice": lambda: (
            [x],
            {"begin": [0, h - 1, 1], "size": [n, 2, c // 2], "stride": [1, -2, 2]},
        ),
        "broadcast_to": lambda: ([like([h, 1])], {"shape": shape}),
        "tile": lambda: ([x], {"repeats": [1, dice.between(1, 2), dice.between(1, 3)]}),
        "mirror_pad": lambda: (
            [x],
            {
                "pads": [[0, 1], [2, 1], [0, dice.between(0, 2)]],
                "mode": dice.pick("reflect", "symmetric"),
            },
        ),
        "dilate": lambda: ([x, like([])], {"dilation": [1, 2, dice.between(1, 3)]}),
    }
    inputs, attrs = choices[op]()
    return Call(op, inputs, [x.alike([])], attrs)


def search(dice: Dice, op: str, dtype: str) -> Call:
    x = values(dice, dtype, [24] if op == "unique" else [3, 12], spread=4)
    if op == "nonzero":
        x = plain(dice, dtype, x.shape, 0, 1)
        return Call(op, [x], [Tensor("int64", [])], {"count": int(np.count_nonzero(x.data))})
    attrs = {"count": np.unique(x.data).size} if op == "unique" else {"k": dice.between(1, 12)}
    return Call(op, [x], [x.alike([]), Tensor("int32", [])], attrs)


FLOATS = ("float32",)
INTEGERS = ("int32", "int64")
NUMBERS = (*CODES, *INTEGERS, *FLOATS)
MOVERS = (
    "gather gather_nd select one_hot reverse_sequence scatter_nd update_slice set_diagonal "
    "strided_slice broadcast_to tile mirror_pad dilate"
)
COMPARISONS = "equal not_equal less less_equal greater greater_equal"

# How each is drawn, and in which types.
VALUE_OPERATORS: dict[str, tuple[Draw, Sequence[str]]] = {
    "abs": (partial(function, np.abs), NUMBERS),
    "neg": (partial(function, np.negative), NUMBERS),
    "sign": (partial(function, np.sign), ("int32", *FLOATS)),
    **{
        op: (partial(function, np.abs), FLOATS)
        for op in ("square", "floor", "ceil", "round", "sin", "cos")
    },
    "logical_not": (partial(function, np.logical_not), ("bool",)),
    "sqrt": (partial(function, np.sqrt), CODES + FLOATS),
    "rsqrt": (partial(function, lambda x: x**-0.5), CODES + FLOATS),
    "exp": (partial(function, np.exp), CODES + FLOATS),
    "log": (partial(function, np.log), CODES + FLOATS),
    "elu": (partial(function, lambda x: np.where(x < 0, np.expm1(x), x)), CODES + FLOATS),
    "gelu": (partial(function, gelu), CODES + FLOATS),
    "gelu_tanh": (partial(function, gelu), CODES + FLOATS),
    **{f"integer_{op}": (partial(pair, np.add), INTEGERS) for op in ("add", "sub", "mul")},
    "shifted_add": (shifted, ("int16",)),
    "shifted_sub": (shifted, ("int16",)),
    "div": (partial(pair, np.divide), (*CODES, "int32", *FLOATS)),
    **{op: (partial(pair, np.add), ("int32", *FLOATS)) for op in ("floor_div", "floor_mod", "pow")},
    "maximum": (partial(pair, np.maximum), NUMBERS),
    "minimum": (partial(pair, np.minimum), NUMBERS),
    "squared_difference": (partial(pair, lambda a, b: (a - b) ** 2), (*CODES, "int32", *FLOATS)),
    "prelu": (partial(pair, lambda x, a: np.where(x < 0, x * a, x)), CODES + FLOATS),
    **{op: (partial(pair, np.add), ("int32",)) for op in ("bitwise_xor", "right_shift")},
    **{op: (comparison, ("bool",)) for op in ("logical_and", "logical_or")},
    **{op: (comparison, NUMBERS) for op in COMPARISONS.split()},
    "reduce_sum": (partial(reduction, np.sum), NUMBERS),
    "reduce_prod": (partial(reduction, np.prod), NUMBERS),
    "integer_mean": (partial(reduction, None), INTEGERS),
    **{op: (partial(reduction, None), NUMBERS) for op in ("reduce_max", "reduce_min")},
    **{op: (partial(reduction, None), ("bool",)) for op in ("reduce_any", "reduce_all")},
    "cumsum": (cumsum, INTEGERS + FLOATS),
    "log_softmax": (partial(along_rows, 1 / 16, 127), ("int8", "uint8", *FLOATS)),
    "l2_normalize": (partial(along_rows, 1 / 128, 0), ("int8", "uint8", *FLOATS)),
    "cast": (cast, (*NUMBERS, "bool")),
    **{op: (mover, (*CODES, *FLOATS)) for op in MOVERS.split()},
    **{op: (search, ("int8", "int32", *FLOATS)) for op in ("top_k", "unique", "nonzero")},
}
