"""An operator call as a case file holds it, and the dice that draw its tensors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")


class NotInEngine(Exception):
    """The engine has no kernel for this call."""


@dataclass
class Tensor:
    dtype: str
    shape: Sequence[int]
    scale: Any = None  # a float32, or an array of them along `axis`
    zero_point: int = 0
    data: Any = None
    axis: int | None = None
    layout: str | None = None

    def reals(self) -> np.ndarray:
        return (self.data.astype(float) - self.zero_point) * self.scale

    def alike(self, shape: Sequence[int]) -> "Tensor":
        """An output with this type and quantization."""
        return Tensor(self.dtype, shape, self.scale, self.zero_point)

    def rearrange(self, old: str, new: str) -> None:
        order = [old.index(letter) for letter in new]
        self.shape, self.layout = [self.shape[axis] for axis in order], new
        if self.data is not None:
            self.data = np.ascontiguousarray(self.data.transpose(order))
        if self.axis is not None:
            self.axis = order.index(self.axis)

    def as_json(self) -> dict[str, Any]:
        fields = {**vars(self), "shape": [int(extent) for extent in self.shape]}
        fields["data"] = self.data.ravel().tolist()
        if self.scale is not None:
            fields["scale"] = np.asarray(self.scale).tolist()
        elif self.zero_point == 0:
            del fields["zero_point"]
        return {key: value for key, value in fields.items() if value is not None}


@dataclass
class Call:
    """A runner may change a call into the nearest one that its engine takes."""

    op: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    attrs: dict[str, Any] = field(default_factory=dict)
    rounding: str | None = None

    def window(self) -> Sequence[int]:
        """Of a pool, or of weights that have not been rearranged."""
        return self.attrs.get("window") or self.inputs[1].shape[1:3]

    def pads(self) -> list[int]:
        """The padding as [top, left, bottom, right], while the tensors are NHWC."""
        large, small = self.inputs[0].shape[1:3], self.outputs[0].shape[1:3]
        if self.op == "transpose_conv2d":
            large, small = small, large
        steps = zip(self.window(), self.attrs["stride"], self.attrs.get("dilation", [1, 1]))
        totals = [
            max(0, (positions - 1) * stride + (taps - 1) * dilation + 1 - extent)
            for (taps, stride, dilation), extent, positions in zip(steps, large, small)
        ]
        return [total // 2 for total in totals] + [total - total // 2 for total in totals]

    def put_channels_first(self) -> None:
        """As ONNX and PyTorch have it: NCHW, OIHW, and a depthwise layer as a grouped one."""
        if self.op == "depthwise_conv2d":
            self.op, self.attrs["groups"] = "conv2d", self.inputs[0].shape[3]
            self.inputs[1].rearrange("IHWO", "OIHW")
        elif self.op.endswith("conv2d"):
            self.inputs[1].rearrange("OHWI", "OIHW" if self.op == "conv2d" else "IOHW")
        self.inputs[0].rearrange("NHWC", "NCHW")
        self.outputs[0].rearrange("NHWC", "NCHW")


class Dice:
    """Draws one call. Its scales are all powers of two, which give exact ties; or all of one
    decimal digit, which give ties that the multiplier's precision decides; or unrelated."""

    def __init__(self, seed: Sequence[int]) -> None:
        self.random = np.random.default_rng(seed)
        self.scales = self.pick("binary", "decimal", "decimal", "unrelated")

    def pick(self, *choices: Item) -> Item:
        return choices[self.random.integers(len(choices))]

    def between(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high, endpoint=True))

    def flip(self) -> bool:
        return self.pick(False, True)

    def channels(self) -> int:
        """Around the vector widths, so that both a kernel's main loop and its tail run."""
        return max(1, self.pick(2, 4, 8, 16, 32) + self.pick(-1, 0, 0, 1, 3))

    def shape(self, rank: int = 0) -> list[int]:
        leading = (rank or self.between(2, 4)) - 1
        return [self.between(2, 1 + 9 // leading) for _ in range(leading)] + [self.channels()]

    def scale(self, about: Any) -> Any:
        """Float32 scales of this call's kind, near `about`."""
        if self.scales == "binary":
            return np.float32(2 ** np.round(np.log2(about)))
        if self.scales == "decimal":
            unit = 10 ** np.floor(np.log10(about))
            return np.float32(np.round(about / unit) * unit)
        return np.float32(about * self.random.uniform(0.9, 1.1, np.shape(about)))

    def covering(self, dtype: str, shape: Sequence[int], low: float, high: float) -> Tensor:
        """A tensor without data, whose codes span about this range of reals."""
        low, high, codes = min(low, -1e-3), max(high, 1e-3), np.iinfo(dtype)
        if codes.bits > 8:
            return Tensor(dtype, shape, self.scale(max(-low, high) / codes.max))
        zero_point = codes.min + round(255 * low / (low - high))
        return Tensor(dtype, shape, self.scale((high - low) / 255), zero_point)

    def holding(self, dtype: str, reals: np.ndarray) -> Tensor:
        """An output for these results. The outermost few saturate."""
        return self.covering(dtype, reals.shape, *np.quantile(reals, [0.01, 0.99]))

    def fill(self, tensor: Tensor, spread: int = 2**16) -> Tensor:
        """Gives it codes within `spread` of its zero point: all of them, if there is room."""
        codes, count = np.iinfo(tensor.dtype), math.prod(tensor.shape)
        low = max(codes.min, tensor.zero_point - spread)
        high = min(codes.max, tensor.zero_point + spread)
        drawn = np.resize(self.random.permutation(np.arange(low, high + 1)), count)
        tensor.data = self.random.permutation(drawn).astype(tensor.dtype).reshape(tensor.shape)
        return tensor

    def input(self, dtype: str, shape: Sequence[int], spread: int = 2**16) -> Tensor:
        reach = 2 ** self.random.uniform(0, 4)
        below = self.pick(0, 0.5, *self.random.uniform(0.2, 0.8, 3))
        return self.fill(self.covering(dtype, shape, -reach * below, reach * (1 - below)), spread)
