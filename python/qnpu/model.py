"""Whole models: load, run and check."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qnpu._core import _ModelFile
from qnpu.report import Report, run_command
from qnpu.source import ModelSource, Source
from qnpu.tensors import Key, Tensors, by_unique_name, in_order


class TensorInfo(NamedTuple):
    """What a model's file says of a tensor.

    >>> qnpu.load("model.tflite").inputs[0].dtype
    'float32'
    """

    index: int  # type: ignore[assignment]
    name: str
    dtype: str
    shape: tuple[int, ...]
    scale: Any
    zero_point: Any


class Model:
    """A .tflite or .onnx model. `qnpu.load` says what it takes.

    Inputs are arrays in the model's order, or one mapping from names or indices. They settle the
    extents that the model leaves open. `inputs`, `outputs` and `tensors` describe its tensors.

    >>> model = qnpu.Model("model.tflite")
    >>> len(model.inputs), model.inputs[0].shape == x.shape
    (1, True)
    """

    def __init__(self, source: Source, *, engine: Any = None, threads: int | None = None) -> None:
        self.engine, self.threads = engine, threads
        self._open(ModelSource.of(source))

    def _open(self, source: ModelSource) -> None:
        self._source, self._is_tflite = source, source.is_tflite()
        self._version = source.version_on_disk()
        with source.as_file() as file:
            self._file = _ModelFile(file, source.with_signature(file))
        self.tensors = {row[0]: TensorInfo(*row) for row in self._file.tensors()}
        self._outputs, self._results = self._file.outputs(), self._file.results()
        self.inputs = [self.tensors[index] for index in self._file.inputs()]
        self.outputs = [self.tensors[index] for index in self._outputs]
        self._input_keys: list[tuple[Key, ...]] = [(info.index, info.name) for info in self.inputs]

        names = {index: self.tensors[index].name for index in self._results + self._outputs}
        self._indices = by_unique_name(names.items()) | {index: index for index in names}
        self._keys: dict[Any, Any] = {
            key: index if self._is_tflite else names[int(index)]
            for key, index in self._indices.items()
        }

    def __getstate__(self) -> tuple[Any, ...]:
        """A copy reads the model again, and starts with no state."""
        self._require_unchanged()
        return self._source, self.engine, self.threads

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        source, self.engine, self.threads = state
        self._open(source)

    def __repr__(self) -> str:
        def listed(tensors: list[TensorInfo]) -> str:
            return ", ".join(f"{info.dtype} {info.shape}" for info in tensors)

        return f"<qnpu.Model from {listed(self.inputs)} to {listed(self.outputs)}>"

    def run(
        self,
        *inputs: Any,
        out: Any = None,
        engine: Any = None,
        rounding: str | None = None,
        threads: int | None = None,
    ) -> Tensors:
        """Every operator's output, or only those in `out`.

        `out` maps indices or names to arrays, or to None for a new one. An array, or a list of
        them, stands for the model's outputs. Asking for no more than those is the fastest.
        Without `out`, a warning stands for the tensors that need an operator which qnpu lacks.

        >>> model = qnpu.load("model.tflite")
        >>> tensors = model.run(x)
        >>> y = np.empty_like(tensors[model.outputs[0].name])
        >>> len(model.run(x, out=y))
        1
        """
        if isinstance(out, np.ndarray) and self._outputs:  # kept short, for tiny models
            first = self._outputs[0]
            self._run(inputs, (first,), (out,), engine, rounding, threads)
            return Tensors({self._keys[first]: out}, self._keys)
        if out is None:
            arrays = self._run(inputs, self._results, None, engine, rounding, threads)
            found = zip(self._results, arrays)
            return Tensors({self._keys[i]: y for i, y in found if y is not None}, self._keys)
        if hasattr(out, "keys"):
            wanted, targets = [self._index_of(key) for key in out], tuple(out.values())
        else:
            wanted, targets = (
                self._outputs,
                tuple(out) if isinstance(out, (list, tuple)) else (out,),
            )
            if len(targets) > len(wanted):
                raise ValueError(f"the model has {len(wanted)} outputs, and out has {len(targets)}")
            wanted = wanted[: len(targets)]
        arrays = self._run(inputs, wanted, targets, engine, rounding, threads)
        return Tensors(dict(zip(map(self._keys.__getitem__, wanted), arrays)), self._keys)

    def __call__(self, *inputs: Any, engine: Any = None, threads: int | None = None) -> Any:
        """The model's output, or a tuple of several.

        >>> outputs = qnpu.load("model.tflite")(x)
        """
        arrays = self._run(
            inputs, self._outputs, (None,) * len(self._outputs), engine, None, threads
        )
        return arrays[0] if len(arrays) == 1 else tuple(arrays)

    def reset(self) -> None:
        """Makes the next run a first one, for a model that carries state from run to run.

        >>> qnpu.load("model.tflite").reset()
        """
        self._file.reset()

    def check(self, *inputs: Any, dumps: Any = None, **options: Any) -> Report:
        """Checks each layer against its dump, on the dumps of its own inputs.

        `dumps` is a mapping from indices or names to arrays, a folder or an archive. The keywords
        are the options of `qnpu check`, such as `engine`, `tolerance`, `dump_layout` and `explain`.

        >>> report = qnpu.load("model.tflite").check(x, dumps=qnpu.record("model.tflite", x))
        >>> report.passed, report.first_bad
        (True, None)
        """
        arrays = {}
        if isinstance(dumps, Mapping):
            arrays = {
                f"dumps.npz:{self._keys.get(key, key)}": array for key, array in dumps.items()
            }
            if len(arrays) != len(dumps) or not dumps:
                raise ValueError("dumps is empty, or has a tensor by both its index and its name")
            dumps = "dumps.npz"
        elif not isinstance(dumps, str | os.PathLike | None):
            raise TypeError("dumps is a mapping from tensors to arrays, a folder or an archive")
        report = self._command("check", inputs, {"dumps": dumps, **options}, arrays)
        for row in report.rows:
            if "tensor" in row and not self._is_tflite:
                row["tensor"] = row["name"]
        return report

    def accuracy(self, *inputs: Any, **options: Any) -> Report:
        """Each layer under each rounding scheme, on these inputs or on seeded noise. The keywords
        are the options of `qnpu accuracy`.

        >>> study = qnpu.load("model.tflite").accuracy(x, rounding="truncate")
        >>> study.rows[-1].rounding
        'truncate'
        """
        return self._command("accuracy", inputs, options, {})

    def _index_of(self, key: Key) -> int:
        if key not in self._indices:
            raise ValueError(f"{key!r} is not the index or the name of one operator's output")
        return int(self._indices[key])

    def _run(
        self,
        inputs: tuple[Any, ...],
        wanted: Sequence[int],
        targets: tuple[Any, ...] | None,
        engine: Any,
        rounding: str | None,
        threads: int | None,
    ) -> list[Any]:
        if len(inputs) != len(self.inputs) or (inputs and hasattr(inputs[0], "keys")):
            inputs = in_order(inputs, self._input_keys)
        engine = self.engine if engine is None else engine
        threads = self.threads if threads is None else threads
        return self._file.run(inputs, wanted, targets, engine, rounding, threads)

    def _command(
        self, name: str, inputs: tuple[Any, ...], options: dict[str, Any], arrays: dict[str, Any]
    ) -> Report:
        files = []
        for position, given in enumerate(in_order(inputs, self._input_keys) if inputs else ()):
            if not isinstance(given, str | os.PathLike):
                given, array = f"inputs.npz:{position}", given
                arrays[given] = array
            files.append(given)
        self._require_unchanged()
        settings = {"input": files, "engine": self.engine, "threads": self.threads}
        with self._source.as_file() as file:
            return run_command(
                [name, self._source.with_signature(file)], settings | options, arrays
            )

    def _require_unchanged(self) -> None:
        if self._source.version_on_disk() != self._version:
            raise ValueError(
                f"{self._source.content!s} has changed since it was loaded; load it again"
            )


def load(source: Source, *, engine: Any = None, threads: int | None = None) -> Model:
    """Reads a .tflite or .onnx model from a path or from bytes. "model.tflite:KEY" takes a
    signature. `engine` and `threads` become the defaults of its methods.

    >>> model = qnpu.load("model.tflite", engine="litert")
    """
    return Model(source, engine=engine, threads=threads)
