"""The checks and studies that need no model."""

import os
from collections.abc import Callable
from typing import Any

from qnpu._core import Encoded
from qnpu.report import Report, run_command

CHECK_OPTIONS = ("tolerance", "tolerance_share", "explain", "html", "force", "threads")


def check(output: Any, op: str | Callable[..., Any], /, *inputs: Any, **keywords: Any) -> Report:
    """Holds a kernel's output to what `op(*inputs, **keywords)` gives, and names any fault.

    `output` is a Tensor, or an array that `scale=` and `zero_point=` describe, or a list of these.
    An Encoded is checked as the output of `quantize` in its format.
    `tolerance` passes differences of up to so many steps, and `tolerance_share` in up to that
    share of the elements. `explain` shows each step of an element: "first", or its coordinates.

    >>> x = qnpu.Tensor(range(128), scale=0.25, dtype="int8")
    >>> mine = qnpu.Tensor(x.codes // 4, scale=1.0)
    >>> report = qnpu.check(mine, qnpu.requantize, x, engine="tflite")
    >>> report.passed, report.first_bad.causes
    (False, ['rounding'])
    """
    name = op if isinstance(op, str) else getattr(op, "__name__", repr(op))
    options = {key: keywords.pop(key, None) for key in CHECK_OPTIONS}
    if isinstance(output, Encoded):
        return check_format(output, name, inputs, options | keywords)
    if output is None or "out" in keywords:
        raise TypeError("the kernel's output is the first argument")
    call = name.rstrip("_"), inputs, {**keywords, "out": output}
    return run_command(["check", call[0]], options, {}, call)


def check_format(output: Any, op: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Report:
    if op != "quantize" or len(inputs) != 1:
        raise TypeError("an Encoded is checked as the output of quantize, on one input")
    arrays = {f"arrays.npz:{key}": array for key, array in output.arrays.items()}
    arrays["arrays.npz:input"] = inputs[0]
    described = {"format": output.format, "engine": output.engine, "block": output.block}
    return run_command(["check", "arrays.npz"], described | options, arrays)


def compare(expected: Any, actual: Any, **options: Any) -> Report:
    """How two arrays or files differ. The keywords are the options of `qnpu compare`.

    >>> qnpu.compare(np.int8([1, 2, 3]), np.int8([1, 2, 4]), tolerance=1).passed
    True
    """
    given = {"arrays.npz:expected": expected, "arrays.npz:actual": actual}
    arrays = {
        key: value for key, value in given.items() if not isinstance(value, str | os.PathLike)
    }
    files = [key if key in arrays else os.path.abspath(value) for key, value in given.items()]
    return run_command(["compare", *files], options, arrays)


def accuracy(scale: Any = None, **options: Any) -> Report:
    """The exact error of each rounding scheme at a scale, or at each of a list.

    The keywords are the options of `qnpu accuracy`, such as `sweep="1e-5:1"`, `bits=16` and
    `against="double_round"`. `Model.accuracy` studies a model's layers.

    >>> study = qnpu.accuracy(0.25, rounding="single_round")
    >>> study.rows[0].max_error
    0.5
    """
    scales = list(scale) if isinstance(scale, tuple) else scale
    return run_command(["accuracy"], {"scale": scales, **options}, {})
