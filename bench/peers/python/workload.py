"""A workload as the C++ harness describes it, and a peer that is ready to run one."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def aligned(values: Array) -> Array:
    """Returns a copy that starts on a cache line."""
    storage = np.empty(values.nbytes + 64, np.uint8)
    start = -storage.ctypes.data % 64
    copy = storage[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


@dataclass
class Tensor:
    data: Array
    scales: list[float] = field(default_factory=list)
    zero_point: int = 0
    axis: int = 0

    @staticmethod
    def load(entry: dict[str, Any]) -> "Tensor":
        data = np.fromfile(entry["file"], entry["dtype"]).reshape(entry["shape"])
        return Tensor(data, entry["scales"], entry["zero_point"], entry["axis"])

    def as_unsigned(self) -> "Tensor":
        """Returns the same real values with int8 codes moved to uint8."""
        if self.data.dtype != np.int8:
            return self
        return replace(self, data=self.data.view(np.uint8) ^ 128, zero_point=self.zero_point + 128)

    def transposed(self, order: list[int]) -> "Tensor":
        return replace(self, data=self.data.transpose(order))


@dataclass
class Workload:
    op: str
    inputs: list[Tensor]
    output: Tensor  # holds the reference's result
    window: int = 1
    stride: int = 1
    groups: int = 1
    padded: bool = True
    nchw: bool = False
    permutation: list[int] = field(default_factory=list)

    @staticmethod
    def load(entry: dict[str, Any]) -> "Workload":
        inputs = [Tensor.load(tensor) for tensor in entry.pop("inputs")]
        return Workload(inputs=inputs, output=Tensor.load(entry.pop("output")), **entry)


@dataclass
class Runner:
    """`output` holds the memory that `run` uses, so the two must stay together."""

    run: Callable[[], object]
    output: Callable[[], Array]
    expected: Array


TO_NHWC = [0, 2, 3, 1]
TO_NCHW = [0, 3, 1, 2]

# The time of this call stands for the cost of going through Python.
EMPTY_CALL = Workload(
    "quantize", [Tensor(np.zeros(1, np.float32))], Tensor(np.zeros(1, np.int8), [1.0])
)
