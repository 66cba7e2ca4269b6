"""The number formats in ml_dtypes, PyTorch, torchao and ONNX Runtime, each on one thread.

A peer that dequantizes reads what it has itself made of the row's real numbers.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper
from workload import Array, aligned

BLOCK = 32
Call = Callable[[], object]


@dataclass(frozen=True)
class FormatRow:
    name: str
    engine: str
    has_given_scales: bool

    @property
    def is_cast(self) -> bool:
        return "float" in self.name and not self.has_given_scales


@dataclass
class Calls:
    """`codes` gives the bytes that `quantize` wrote, which start the row's own."""

    quantize: Call
    dequantize: Call
    codes: Callable[[], Array]


def numpy_calls(row: FormatRow, reals: Array) -> Calls | None:
    if not row.is_cast:
        return None
    dtype = np.float16 if row.name == "float16" else getattr(ml_dtypes, row.name)
    codes, back = aligned(reals.astype(dtype)), aligned(reals)
    return Calls(
        functools.partial(np.copyto, codes, reals, casting="unsafe"),
        functools.partial(np.copyto, back, codes, casting="unsafe"),
        lambda: codes,
    )


def bytes_of(tensor: Any) -> Array:
    import torch

    return np.asarray(tensor.view(torch.uint8).numpy())


def pytorch_calls(row: FormatRow, reals: Array) -> Calls | None:
    import torch

    if not row.is_cast or row.engine != "pytorch":
        return None
    torch.set_num_threads(1)
    source = torch.from_numpy(reals)
    codes, back = source.to(getattr(torch, row.name)), source.clone()
    return Calls(
        functools.partial(codes.copy_, source),
        functools.partial(back.copy_, codes),
        lambda: bytes_of(codes),
    )


def torchao_calls(row: FormatRow, reals: Array) -> Calls | None:
    if row.engine != "torchao":
        return None
    import torch
    from torchao.prototype.mx_formats import constants, mx_tensor, nvfp4_tensor

    torch.set_num_threads(1)
    source = torch.from_numpy(reals)
    if row.name == "nvfp4":

        def quantize() -> Any:
            scale = nvfp4_tensor.per_tensor_amax_to_scale(source.abs().max())
            return nvfp4_tensor.NVFP4Tensor.to_nvfp4(source, per_tensor_scale=scale)

        made = quantize()
        return Calls(quantize, lambda: made.dequantize(torch.float32), lambda: bytes_of(made.qdata))
    element = {
        "mxfp8_e4m3": torch.float8_e4m3fn,
        "mxfp8_e5m2": torch.float8_e5m2,
        "mxfp6_e2m3": constants.DTYPE_FP6_E2M3,
        "mxfp6_e3m2": constants.DTYPE_FP6_E3M2,
        "mxfp4": torch.float4_e2m1fn_x2,
    }[row.name]
    scales, codes = mx_tensor.to_mx(source, element, BLOCK)
    return Calls(
        lambda: mx_tensor.to_mx(source, element, BLOCK),
        lambda: mx_tensor.to_dtype(codes, scales, element, BLOCK, torch.float32),
        lambda: bytes_of(codes),
    )


def one_node(
    node: Any, constants: dict[str, Array], shape: tuple[int, ...], *sides: tuple[int, Array]
) -> Call:
    """Runs a node from `x` to `y`, each given as its ONNX type and its memory."""
    (source_type, source), (target_type, target) = sides
    graph = helper.make_graph(
        [node],
        "row",
        [helper.make_tensor_value_info("x", source_type, shape)],
        [helper.make_tensor_value_info("y", target_type, shape)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 25)], ir_version=11)
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, source_type, shape, source.ctypes.data)
    binding.bind_output("y", "cpu", 0, target_type, shape, target.ctypes.data)

    def run(_memory: object = sides) -> None:
        session.run_with_iobinding(binding)

    run()
    return run


def linear_calls(name: str, reals: Array, is_blockwise: bool) -> Calls:
    dtype = np.dtype(np.float16 if name == "float16" else getattr(ml_dtypes, name))
    limits = ml_dtypes.finfo(dtype) if "float" in name else ml_dtypes.iinfo(dtype)
    codes = aligned(np.zeros(reals.size * limits.bits // 8, np.uint8))
    code_type = helper.np_dtype_to_tensor_dtype(dtype)
    constants: dict[str, Array] = {}
    there = helper.make_node("Cast", ["x"], ["y"], to=code_type)
    back = helper.make_node("Cast", ["x"], ["y"], to=TensorProto.FLOAT)
    if is_blockwise:
        scales = np.abs(reals).reshape(len(reals), -1, BLOCK).max(axis=2) / np.float32(limits.max)
        constants = {"s": scales, "z": np.zeros(scales.shape, dtype)}
        there, back = (
            helper.make_node(op, ["x", "s", "z"], ["y"], axis=1, block_size=BLOCK)
            for op in ("QuantizeLinear", "DequantizeLinear")
        )
    stored, real = (code_type, codes), TensorProto.FLOAT
    return Calls(
        one_node(there, constants, reals.shape, (real, reals), stored),
        one_node(back, constants, reals.shape, stored, (real, aligned(reals))),
        lambda: codes,
    )


def onnxruntime_calls(row: FormatRow, reals: Array) -> Calls | None:
    if row.has_given_scales or (row.is_cast and row.engine == "pytorch"):
        return linear_calls(row.name, reals, row.has_given_scales)
    if not row.engine.startswith("onnxruntime-nbits"):
        return None
    # It takes the transposed matrix. DequantizeLinear is the only way to read such codes back.
    rows, columns = reals.shape
    blocks = columns // BLOCK
    packed = np.zeros((rows, blocks, BLOCK // 2), np.uint8)
    scales = np.zeros((rows, blocks), np.float32)
    zero_points = np.zeros((rows, (blocks + 1) // 2), np.uint8)
    quantize = functools.partial(
        ort.capi._pybind_state.quantize_matmul_4bits,
        *(packed, reals.T.copy(), scales, zero_points, BLOCK, rows, columns),
        row.engine.endswith("symmetric"),
    )
    quantize()
    return Calls(quantize, linear_calls(row.name, reals, True).dequantize, lambda: packed)


PEERS = {
    "ml-dtypes": numpy_calls,
    "pytorch": pytorch_calls,
    "torchao": torchao_calls,
    "onnxruntime": onnxruntime_calls,
}
