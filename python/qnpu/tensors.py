"""A model's tensors after a run."""

import collections
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

Key = int | str


class Tensors(Mapping[Key, np.ndarray]):
    """Arrays by tensor index or by name, in execution order.

    Its keys are the indices of a .tflite model, and the names of an .onnx one. An array can be
    replaced, and `dict(tensors)` is a plain copy.

    >>> tensors = qnpu.load("model.tflite").run(x)
    >>> last = list(tensors)[-1]
    >>> tensors[last] = tensors[last] + 1
    """

    __slots__ = ("_aliases", "_arrays")

    def __init__(self, arrays: dict[Key, np.ndarray], aliases: Mapping[Key, Key]) -> None:
        self._arrays, self._aliases = arrays, aliases

    def __getitem__(self, key: Key) -> np.ndarray:
        return self._arrays[self._aliases.get(key, key)]

    def __setitem__(self, key: Key, array: np.ndarray) -> None:
        self._arrays[self._aliases.get(key, key)] = array

    def __delitem__(self, key: Key) -> None:
        del self._arrays[self._aliases.get(key, key)]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        rows = (f"\n  {key!r}: {array.dtype} {array.shape}" for key, array in self.items())
        return f"Tensors({''.join(rows)})"


def by_unique_name(tensors: Iterable[tuple[int, str]]) -> dict[Key, Key]:
    """The index of each name that only one tensor has."""
    pairs = list(tensors)
    counts = collections.Counter(name for _, name in pairs)
    return {name: index for index, name in pairs if counts[name] == 1}


def in_order(given: tuple[Any, ...], inputs: list[tuple[Key, ...]]) -> tuple[Any, ...]:
    """The arrays for these inputs, each known by several keys: from one mapping, or by position."""
    if len(given) == 1 and isinstance(given[0], Mapping):
        found = [given[0][key] for keys in inputs for key in keys if key in given[0]]
        if len(found) == len(given[0]) and all(given[0].keys() & keys for keys in inputs):
            given = tuple(found)
        else:
            raise ValueError(f"the model's inputs are {inputs}, and {list(given[0])} are given")
    if len(given) != len(inputs):
        raise TypeError(f"the model's inputs are {inputs}, and {len(given)} arrays are given")
    return given
