"""Runs a call as a .tflite model of one operator, on LiteRT or on TFLite Micro."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from calls import Call, Dice, NotInEngine, Tensor

RESOLVERS = {
    "litert": OpResolverType.BUILTIN_REF,
    "litert-optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "litert-default": OpResolverType.AUTO,
    "xnnpack": OpResolverType.AUTO,
}


def index_list(values: Any) -> Tensor:
    return Tensor("int32", np.shape(values), data=np.array(values, np.int32))


def with_lists(*keys: str) -> Callable[[Call], list[Tensor]]:
    """The inputs, and then these attributes as constant tensors."""
    return lambda call: call.inputs + [index_list(call.attrs[key]) for key in keys]


def with_weights(call: Call) -> list[Tensor]:
    x, weights, bias = call.inputs
    if (x.dtype == "uint8") != (weights.dtype == "uint8"):
        raise NotInEngine
    bias = replace(bias, scale=x.scale * weights.scale)
    if call.op == "transpose_conv2d":
        return [index_list(call.outputs[0].shape), weights, x, bias]
    return [x, weights, bias]


def strided_slice_operands(call: Call) -> list[Tensor]:
    begin, size, stride = (np.array(call.attrs[key]) for key in ("begin", "size", "stride"))
    end = begin + (size - 1) * stride + np.sign(stride)
    return call.inputs + [
        index_list(values) for values in (begin, np.where(end < 0, -999, end), stride)
    ]


def with_list_second(key: str) -> Callable[[Call], list[Tensor]]:
    return lambda call: [call.inputs[0], index_list(call.attrs[key]), *call.inputs[1:]]


@dataclass
class Builtin:
    name: str | Callable[[Call], str]
    options: str = ""
    operands: Callable[[Call], list[Tensor]] = lambda call: call.inputs
    # How many of the call's inputs are fed. The other operands are constants.
    fed: int = 1
    fixed: dict[str, Any] = field(default_factory=dict)


BUILTINS = {
    "quantize": Builtin("QUANTIZE"),
    "dequantize": Builtin("DEQUANTIZE"),
    "requantize": Builtin("QUANTIZE"),
    "conv2d": Builtin("CONV_2D", "Conv2D", with_weights),
    "depthwise_conv2d": Builtin("DEPTHWISE_CONV_2D", "DepthwiseConv2D", with_weights),
    "transpose_conv2d": Builtin("TRANSPOSE_CONV", "TransposeConv", with_weights),
    "fully_connected": Builtin("FULLY_CONNECTED", "FullyConnected", with_weights),
    "matmul": Builtin("BATCH_MATMUL", "BatchMatMul", fed=2),
    "max_pool2d": Builtin("MAX_POOL_2D", "Pool2D"),
    "avg_pool2d": Builtin("AVERAGE_POOL_2D", "Pool2D"),
    "add": Builtin("ADD", "Add", fed=2, fixed={"potScaleInt16": False}),
    "sub": Builtin("SUB", "Sub", fed=2, fixed={"potScaleInt16": False}),
    "mul": Builtin("MUL", "Mul", fed=2),
    "relu": Builtin(lambda call: call.attrs["activation"].upper()),
    "clip": Builtin("RELU_0_TO_1"),
    "leaky_relu": Builtin("LEAKY_RELU", "LeakyRelu"),
    "hard_swish": Builtin("HARD_SWISH"),
    "sigmoid": Builtin("LOGISTIC"),
    "tanh": Builtin("TANH"),
    "softmax": Builtin("SOFTMAX", "Softmax"),
    "mean": Builtin("MEAN", "Reducer", with_lists("axes")),
    "arg_max": Builtin("ARG_MAX", "ArgMax", with_lists("axis")),
    "arg_min": Builtin("ARG_MIN", "ArgMin", with_lists("axis")),
    "resize_bilinear": Builtin("RESIZE_BILINEAR", "ResizeBilinear", with_lists("size")),
    "resize_nearest": Builtin(
        "RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", with_lists("size")
    ),
    "concat": Builtin("CONCATENATION", "Concatenation", fed=2),
    "transpose": Builtin("TRANSPOSE", operands=with_lists("perm")),
    "pad": Builtin("PAD", operands=with_lists("pads")),
    "gelu": Builtin("GELU", "Gelu"),
    "gelu_tanh": Builtin("GELU", "Gelu", fixed={"approximate": True}),
    "integer_add": Builtin("ADD", "Add", fed=2),
    "integer_sub": Builtin("SUB", "Sub", fed=2),
    "integer_mul": Builtin("MUL", "Mul", fed=2),
    "shifted_add": Builtin("ADD", "Add", fed=2),
    "shifted_sub": Builtin("SUB", "Sub", fed=2),
    "div": Builtin("DIV", "Div", fed=2),
    "reduce_sum": Builtin("SUM", "Reducer", with_lists("axes")),
    "integer_mean": Builtin("MEAN", "Reducer", with_lists("axes")),
    "cumsum": Builtin("CUMSUM", "Cumsum", with_lists("axis")),
    "l2_normalize": Builtin("L2_NORMALIZATION", "L2Norm"),
    "gather": Builtin("GATHER", "Gather", fed=2),
    "select": Builtin("SELECT_V2", fed=3),
    "one_hot": Builtin("ONE_HOT", "OneHot", with_list_second("depth")),
    "reverse_sequence": Builtin("REVERSE_SEQUENCE", "ReverseSequence", fixed={"seqDim": 1}),
    "scatter_nd": Builtin(
        "SCATTER_ND", "", lambda call: call.inputs[1:] + [index_list(call.inputs[0].shape)], fed=0
    ),
    "update_slice": Builtin("DYNAMIC_UPDATE_SLICE", fed=3),
    "set_diagonal": Builtin("MATRIX_SET_DIAG", fed=2),
    "strided_slice": Builtin("STRIDED_SLICE", "StridedSlice", strided_slice_operands),
    "broadcast_to": Builtin("BROADCAST_TO", operands=with_lists("shape")),
    "tile": Builtin("TILE", operands=with_lists("repeats")),
    "mirror_pad": Builtin("MIRROR_PAD", "MirrorPad", with_lists("pads")),
    "dilate": Builtin("DILATE", operands=with_list_second("dilation")),
    "top_k": Builtin("TOPK_V2", operands=with_lists("k")),
    "unique": Builtin("UNIQUE", "Unique"),
    "nonzero": Builtin("WHERE"),
}
# These have the builtin's own name.
WITHOUT_OPTIONS = (
    "abs neg sign square floor ceil round logical_not sqrt rsqrt exp log sin cos elu cast "
    "floor_div floor_mod pow maximum minimum squared_difference prelu bitwise_xor right_shift "
    "logical_and logical_or equal not_equal less less_equal greater greater_equal log_softmax "
    "gather_nd"
)
BUILTINS |= {op: Builtin(op.upper()) for op in WITHOUT_OPTIONS.split()}
BUILTINS |= {
    f"reduce_{kind}": Builtin(f"REDUCE_{kind.upper()}", "Reducer", with_lists("axes"))
    for kind in ("prod", "max", "min", "any", "all")
}
# The reference resolver lacks these. Each has one kernel only, which the optimized one holds.
NOT_IN_REFERENCE = ("elu", "ceil", "round")

# The option fields of the attributes that are not simply spelt in camel case there.
FIELDS: dict[str, Callable[[Any], dict[str, Any]]] = {
    "stride": lambda pair: {"strideH": pair[0], "strideW": pair[1]},
    "dilation": lambda pair: {"dilationHFactor": pair[0], "dilationWFactor": pair[1]},
    "transpose_right": lambda transposes: {"adjY": transposes},
    "window": lambda pair: {"filterHeight": pair[0], "filterWidth": pair[1]},
    "mode": lambda name: {"mode": getattr(schema.MirrorPadMode, name.upper())},
    "padding": lambda name: {"padding": getattr(schema.Padding, name.upper())},
    "activation": lambda name: {
        "fusedActivationFunction": getattr(schema.ActivationFunctionType, name.upper())
    },
}


def options_of(call: Call, builtin: Builtin) -> Any:
    fields = {"outputType": getattr(schema.TensorType, call.outputs[0].dtype.upper())}
    for key, value in call.attrs.items():
        if call.op == "strided_slice":
            break
        camel_case = key[0] + key.title().replace("_", "")[1:]
        fields |= FIELDS[key](value) if key in FIELDS else {camel_case: value}
    if builtin.operands is with_weights:
        fields["depthMultiplier"] = call.outputs[0].shape[-1] // call.inputs[0].shape[-1]
        if call.inputs[0].dtype == "int16":
            fields["quantizedBiasType"] = getattr(schema.TensorType, call.inputs[2].dtype.upper())
    options = getattr(schema, builtin.options + "OptionsT")()
    vars(options).update(fields | builtin.fixed)  # those that it lacks are not written
    return options


class AlignedBuffer(schema.BufferT):
    def Pack(self, builder: flatbuffers.Builder) -> int:
        builder.Prep(16, len(self.data))  # kernels read constants in place
        return super().Pack(builder)


def model_of(call: Call, builtin: Builtin) -> bytes:
    operands, fed = builtin.operands(call), call.inputs[: builtin.fed]
    tensors, buffers, inputs = [], [schema.BufferT()], []
    for index, tensor in enumerate(operands + call.outputs):
        stored = schema.TensorT(
            list(tensor.shape), getattr(schema.TensorType, tensor.dtype.upper())
        )
        if tensor.scale is not None:
            scales = np.atleast_1d(tensor.scale)
            stored.quantization = schema.QuantizationParametersT(
                scale=scales,
                zeroPoint=[tensor.zero_point] * scales.size,
                quantizedDimension=tensor.axis or 0,
            )
        if any(tensor is other for other in fed):
            inputs.append(index)
        elif tensor.data is not None:
            stored.buffer = len(buffers)
            buffers.append(AlignedBuffer(np.frombuffer(tensor.data.tobytes(), np.uint8)))
        tensors.append(stored)
    outputs = list(range(len(operands), len(tensors)))
    node = schema.OperatorT(inputs=list(range(len(operands))), outputs=outputs)
    if builtin.options:
        node.builtinOptionsType = getattr(schema.BuiltinOptions, builtin.options + "Options")
        node.builtinOptions = options_of(call, builtin)
    name = builtin.name if isinstance(builtin.name, str) else builtin.name(call)
    code = getattr(schema.BuiltinOperator, name)
    model = schema.ModelT(
        version=3,
        operatorCodes=[
            schema.OperatorCodeT(
                deprecatedBuiltinCode=min(code, 127),
                builtinCode=code,
                version=3 if name == "BROADCAST_TO" else 1,
            )
        ],
        subgraphs=[schema.SubGraphT(tensors, inputs, outputs, [node])],
        buffers=buffers,
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def run_micro(model: bytes, call: Call, fed: list[Tensor]) -> list[np.ndarray]:
    from tflite_micro.python.tflite_micro import runtime

    # Several kernels take these for another type without a word, and read past their end.
    types = [tensor.dtype for tensor in call.inputs]
    if types[0] == "uint8" and call.op not in ("requantize", "dequantize"):
        raise NotInEngine
    # It leaves the multipliers unset, so its results follow what the arena held before.
    if call.op == "greater" and types[0] == "int16":
        raise NotInEngine
    if not call.outputs[0].shape:  # it infers no shapes
        raise NotInEngine
    if call.op in ("depthwise_conv2d", "transpose_conv2d") and types[::2] == ["int16", "int32"]:
        raise NotInEngine
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=1 << 22)
    for index, tensor in enumerate(fed):
        interpreter.set_input(tensor.data, index)
    interpreter.invoke()
    return [interpreter.get_output(index) for index in range(len(call.outputs))]


def run(engine: str, call: Call, _: Dice) -> list[np.ndarray]:
    if call.op not in BUILTINS:
        raise NotInEngine
    builtin = BUILTINS[call.op]
    model, fed = model_of(call, builtin), call.inputs[: builtin.fed]
    if engine == "tflite-micro":
        return run_micro(model, call, fed)
    lacks_it = engine == "litert" and call.op in NOT_IN_REFERENCE
    resolver = RESOLVERS["litert-optimized" if lacks_it else engine]
    interpreter = Interpreter(
        model_content=model, experimental_op_resolver_type=resolver, num_threads=1
    )
    interpreter.allocate_tensors()
    if engine == "xnnpack" and interpreter._get_ops_details()[-1]["op_name"] != "DELEGATE":
        raise NotInEngine
    for detail, tensor in zip(interpreter.get_input_details(), fed, strict=True):
        interpreter.set_tensor(detail["index"], tensor.data)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


REFUSALS = (RuntimeError, ValueError)
