"""Every layer's tensor from a real runtime."""

import contextlib
import graphlib
import importlib
import struct
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from qnpu.source import ModelSource, Source
from qnpu.tensors import Key, Tensors, by_unique_name, in_order

RESOLVERS = {
    "reference": "BUILTIN_REF",
    "optimized": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "default": "AUTO",
}
# ONNX's numbers for these types.
BYTES = UINT8, INT8 = 2, 3


def record(
    model: Source,
    *inputs: Any,
    kernels: str | None = None,
    session_options: Mapping[str, str] | None = None,
) -> Tensors:
    """Runs a model on LiteRT or ONNX Runtime, and gives its layers' tensors as `Model.run` does.

    For a .tflite model, `kernels` is "reference" (the default), "optimized" or "default"; check
    the last two with the engines "litert-optimized" and "litert-default". An .onnx model runs with
    its quantized groups fused and with sums that do not saturate, unless `session_options` says
    otherwise. The runtimes are the extras qnpu[litert] and qnpu[onnx].

    >>> dumps = qnpu.record("model.tflite", x, kernels="optimized")
    >>> qnpu.load("model.tflite").check(x, dumps=dumps, engine="litert-optimized").passed
    True
    """
    source = ModelSource.of(model)
    if not source.is_tflite():
        if kernels is not None:
            raise ValueError("kernels are those of LiteRT, and this is no .tflite model")
        return record_onnx(source, inputs, session_options or {})
    if session_options:
        raise ValueError("session_options are those of ONNX Runtime, and this is a .tflite model")
    if kernels not in (None, *RESOLVERS):
        raise ValueError(f"unknown kernels {kernels!r}; they are {', '.join(RESOLVERS)}")
    try:
        return record_litert(source, inputs, RESOLVERS[kernels or "reference"])
    except RuntimeError as error:
        raise ValueError(f"LiteRT: {error}") from error


def runtime(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"recording this model needs {module}: pip install 'qnpu[{extra}]'"
        ) from error


def as_fed(given: Any, dtype: Any) -> np.ndarray:
    """Only float64 is converted. The runtime refuses any other wrong type."""
    array = np.asarray(given, order="C")
    return array.astype(dtype) if (array.dtype, dtype) == (np.float64, np.float32) else array


def tflite_root(content: bytes) -> Any:
    return runtime("ai_edge_litert.schema_py_generated", "litert").Model.GetRootAs(content)


def with_signature_first(content: bytes, key: str) -> bytes:
    """The interpreter lists the operators of the first subgraph alone. No operator calls that one
    or a signature's, so the two can change places."""
    subgraphs_slot = 8  # in the table Model
    try:
        model = tflite_root(content)
        signatures = map(model.SignatureDefs, range(model.SignatureDefsLength()))
        indices = {each.SignatureKey().decode(): each.SubgraphIndex() for each in signatures}
        if key not in indices:
            raise ValueError(f"the model has no signature {key!r}, only {list(indices)}")
        entries = model._tab.Vector(model._tab.Offset(subgraphs_slot))
        swapped = bytearray(content)
        for place, index in (0, indices[key]), (indices[key], 0):
            entry = entries + 4 * place
            struct.pack_into("<I", swapped, entry, model.Subgraphs(index)._tab.Pos - entry)
    except (struct.error, TypeError, AttributeError) as error:
        raise ValueError("the model is cut short or corrupt") from error
    return bytes(swapped)


def with_valid_axes(content: bytes) -> bytes:
    """Old converters gave the scales of a depthwise bias the axis 3, which LiteRT now refuses."""
    axis_slot = 16  # of quantized_dimension, in the table QuantizationParameters
    mended = bytearray(content)
    with contextlib.suppress(struct.error, TypeError, AttributeError):  # LiteRT says what is broken
        graph = tflite_root(content).Subgraphs(0)
        for tensor in map(graph.Tensors, range(graph.TensorsLength())):
            scales = tensor.Quantization()
            if tensor.ShapeLength() == 1 and scales and scales.QuantizedDimension():
                struct.pack_into("<i", mended, scales._tab.Pos + scales._tab.Offset(axis_slot), 0)
    return bytes(mended)


def record_litert(source: ModelSource, inputs: tuple[Any, ...], resolver: str) -> Tensors:
    litert = runtime("ai_edge_litert.interpreter", "litert")
    content = source.read()
    if source.signature is not None:
        content = with_signature_first(content, source.signature)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*preserve_all_tensors")
        interpreter = litert.Interpreter(
            model_content=with_valid_axes(content),
            experimental_op_resolver_type=litert.OpResolverType[resolver],
            experimental_preserve_all_tensors=True,  # or later layers overwrite earlier ones
            num_threads=1,
        )
    ports = interpreter.get_input_details()
    given = in_order(inputs, [(port["index"], str(port["index"]), port["name"]) for port in ports])
    arrays = [as_fed(array, port["dtype"]) for array, port in zip(given, ports)]
    for port, array in zip(ports, arrays):
        extents = port["shape_signature"].tolist()
        fits = all(extent in (-1, had) for extent, had in zip(extents, array.shape))
        if not fits or array.ndim != len(extents):
            raise ValueError(
                f"{port['name']} has the shape {extents}, and {list(array.shape)} is given"
            )
        if array.shape != tuple(port["shape"]):
            interpreter.resize_tensor_input(port["index"], array.shape, strict=True)
    # Before a delegate adds nodes of its own.
    results = [int(index) for node in interpreter._get_ops_details() for index in node["outputs"]]
    interpreter.allocate_tensors()
    for port, array in zip(ports, arrays):
        interpreter.set_tensor(port["index"], array)
    interpreter.invoke()
    details = {detail["index"]: detail for detail in interpreter.get_tensor_details()}
    tensors: dict[Key, np.ndarray] = {}
    for index in results:
        # It has no elements for a handle, for a WHILE's unused result, or where a delegate had
        # no need of them.
        with contextlib.suppress(ValueError):
            if index in details and details[index]["dtype"] != np.object_:
                tensors[index] = interpreter.get_tensor(index)
    return Tensors(tensors, by_unique_name((int(key), details[key]["name"]) for key in tensors))


def in_execution_order(nodes: Any) -> list[Any]:
    """Some quantizers append their nodes, and leave the sorting to ONNX Runtime."""
    writers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    awaited = {
        index: [writers[name] for name in node.input if name in writers]
        for index, node in enumerate(nodes)
    }
    return [nodes[index] for index in graphlib.TopologicalSorter(awaited).static_order()]


def tensors_to_expose(graph: Any) -> list[str]:
    """Those that hold codes or integer sums, and the floats around a product that quantizes them
    itself. Exposing any other float would take its operator out of an integer kernel."""
    computed = {value.name for value in graph.input} - {value.name for value in graph.initializer}
    is_static = any(node.op_type == "QuantizeLinear" for node in graph.node)
    dequantized = {node.output[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    codes = {value.name for value in graph.input if value.type.tensor_type.elem_type in BYTES}
    codes |= {value.name for value in graph.initializer if value.data_type in BYTES}
    floats: set[str] = set()
    for node in in_execution_order(graph.node):
        kind = node.op_type
        if computed.isdisjoint(node.input):
            continue
        computed.update(node.output)
        makes_codes = kind.startswith(("Q", "DynamicQuantizeLinear")) or kind.endswith("Integer")
        keeps_codes = kind not in (
            "DequantizeLinear",
            "Cast",
            "Shape",
            "Size",
            "MatMulIntegerToFloat",
        )
        if (makes_codes and kind != "QuickGelu") or (keeps_codes and node.input[0] in codes):
            codes.update(node.output)
        has_coded_weights = kind == "MatMul" and node.input[1] in dequantized and not is_static
        if has_coded_weights or kind in (
            "MatMulNBits",
            "DynamicQuantizeLinear",
            "DynamicQuantizeMatMul",
        ):
            floats.update((node.input[0], node.output[0]))
    chosen = codes | floats | {value.name for value in graph.output}
    return [name for node in graph.node for name in node.output if name in chosen]


def has_signed_activations(graph: Any, exposed: list[str]) -> bool:
    types = {value.name: value.data_type for value in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant":
            types[node.output[0]] = node.attribute[0].t.data_type
    names = set(exposed)
    return any(
        types.get(node.input[2]) == INT8
        if len(node.input) > 2
        else any(field.name == "output_dtype" and field.i == INT8 for field in node.attribute)
        for node in graph.node
        if node.op_type == "QuantizeLinear" and node.output[0] in names
    )


def record_onnx(
    source: ModelSource, inputs: tuple[Any, ...], entries: Mapping[str, str]
) -> Tensors:
    onnx, onnxruntime = runtime("onnx", "onnx"), runtime("onnxruntime", "onnx")
    try:
        model = (
            onnx.load_from_string(source.content)
            if isinstance(source.content, bytes)
            else onnx.load(source.content, "protobuf")
        )
    except runtime("google.protobuf.message", "onnx").DecodeError as error:
        name = "it" if isinstance(source.content, bytes) else source.content.name
        raise ValueError(f"{name} is neither a .tflite nor an .onnx model") from error
    graph = model.graph
    exposed, outputs = tensors_to_expose(graph), {value.name for value in graph.output}
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in exposed if name not in outputs)

    # The first fuses int8 groups whose tensors are exposed. The second keeps the sums of uint8
    # ones from saturating on AVX2. Together they fail to load some models.
    is_signed = has_signed_activations(graph, exposed)
    exact = "session.qdqisint8allowed" if is_signed else "session.x64quantprecision"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    usual = {exact: "1", "session.qdq_matmulnbits_accuracy_level": "1"}
    for key, value in {**usual, **entries}.items():
        options.add_session_config_entry(key, value)
    errors = onnxruntime.capi.onnxruntime_pybind11_state
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        ports = session.get_inputs()
        given = in_order(inputs, [(port.name,) for port in ports])
        feeds = {
            port.name: as_fed(array, np.float32 if port.type == "tensor(float)" else None)
            for port, array in zip(ports, given)
        }
        return Tensors(dict(zip(exposed, session.run(exposed, feeds))), {})
    except (
        errors.Fail,
        errors.InvalidArgument,
        errors.InvalidGraph,
        errors.NotImplemented,
    ) as error:
        raise ValueError(f"ONNX Runtime: {error}") from error
