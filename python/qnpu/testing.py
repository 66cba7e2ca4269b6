"""Assertions for pytest and unittest, whose failure is qnpu's diagnosis."""

from collections.abc import Callable
from typing import Any

from qnpu.checks import check


def assert_output_of(
    output: Any, op: str | Callable[..., Any], /, *inputs: Any, **keywords: Any
) -> None:
    """Fails unless `output` is what `op(*inputs, **keywords)` gives. It takes what `check` does.

    >>> x = qnpu.Tensor([-4, 6], scale=0.5, dtype="int8")
    >>> qnpu.testing.assert_output_of(np.int8([0, 6]), "relu", x, scale=0.5, engine="tflite")
    """
    __tracebackhide__ = True
    report = check(output, op, *inputs, **keywords)
    if not report.passed:
        raise AssertionError(str(report))
