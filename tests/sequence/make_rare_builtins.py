"""Writes tiny models of the builtins that converters seldom emit, with LiteRT's dumps of each.

usage: make_rare_builtins.py SEED OUT     needs ai-edge-litert, flatbuffers and numpy

OUT gets NAME.tflite, and NAME.KERNELS.npz with every input and operator output by tensor index.
"""

import pathlib
import sys

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

KERNELS = {
    "litert": OpResolverType.BUILTIN_REF,
    "litert-optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "litert-default": OpResolverType.AUTO,
}
RELU, TANH = 1, 4
rng = np.random.default_rng(int(sys.argv[1]))


def filled(kind, **fields):
    table = getattr(schema, kind + "T")()
    for key, value in fields.items():
        assert hasattr(table, key), key
        setattr(table, key, value)
    return table


def reals(*shape):
    return rng.normal(size=shape).astype("float32")


class Graph:
    def __init__(self, model=None):
        self.model = model or filled(
            "Model", version=3, operatorCodes=[], subgraphs=[], buffers=[filled("Buffer")]
        )
        self.graph = filled("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.model.subgraphs.append(self.graph)
        self.fed = {}

    def tensor(self, dtype="float32", shape=(), **fields):
        kind = getattr(schema.TensorType, str(dtype).upper())
        self.graph.tensors.append(filled("Tensor", type=kind, shape=list(shape), **fields))
        return len(self.graph.tensors) - 1

    def constant(self, values, dtype=None, shape=None, **fields):
        values = np.asarray(values)
        self.model.buffers.append(filled("Buffer", data=list(values.tobytes())))
        shape = values.shape if shape is None else shape
        index = len(self.model.buffers) - 1
        return self.tensor(dtype or values.dtype, shape, buffer=index, **fields)

    def integers(self, values):
        return self.constant(np.int32(values))

    def weights(self, rows, columns, is_hybrid):
        if not is_hybrid:
            return self.constant(reals(rows, columns) / 2)
        scale = filled("QuantizationParameters", scale=[0.005], zeroPoint=[0])
        return self.constant(rng.integers(-127, 128, (rows, columns), "int8"), quantization=scale)

    def input(self, values):
        index = self.tensor(values.dtype, values.shape)
        self.graph.inputs.append(index)
        self.fed[index] = values
        return index

    def add(self, builtin, inputs, types=("float32",), options=None, **fields):
        """An entry of `types` may be a tensor. Returns the first output."""
        code = getattr(schema.BuiltinOperator, builtin)
        self.model.operatorCodes.append(
            filled("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127))
        )
        outputs = [kind if isinstance(kind, int) else self.tensor(kind) for kind in types]
        index = len(self.model.operatorCodes) - 1
        operator = filled("Operator", opcodeIndex=index, inputs=inputs, outputs=outputs)
        if options and hasattr(schema.BuiltinOptions, options):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = filled(options, **fields)
        elif options:
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, options)
            operator.builtinOptions2 = filled(options, **fields)
        self.graph.operators.append(operator)
        self.graph.outputs += outputs
        return outputs[0]


def values(graph):
    data = graph.input(reals(1, 2, 3, 8) * 2)
    for low, high, bits in ((-1.3, 2.9, 8), (0.0, 6.0, 3), (-2.0, 0.1, 16)):
        graph.add("FAKE_QUANT", [data], options="FakeQuantOptions", min=low, max=high, numBits=bits)
    graph.add("ATAN2", [data, graph.input(reals(1, 2, 3, 8))])
    graph.add("BUCKETIZE", [data], ["int32"], "BucketizeOptions", boundaries=[-1.0, 0.0, 2.5])
    graph.add("BITCAST", [graph.add("BITCAST", [data], ["uint8"])], ["int32"])
    graph.add("BITCAST", [graph.input(rng.integers(-128, 128, (3, 2), "int8"))], ["uint8"])
    for ids, rows in (([2, -1, 0, 2], reals(4, 3)), ([[1, 0], [1, 3]], np.int32(reals(2, 2) * 9))):
        inputs = [graph.input(rows), graph.input(np.int32(ids)), graph.integers([4])]
        for kind in ("SUM", "PROD", "MAX", "MIN"):
            graph.add("UNSORTED_SEGMENT_" + kind, inputs, [rows.dtype])
    graph.add("SEGMENT_SUM", [graph.input(reals(4, 2)), graph.integers([0, 0, 1, 1])])


def norms(graph):
    for shape, radius, beta in (((1, 2, 2, 9), 2, 0.75), ((1, 1, 1, 3), 1, 0.5)):
        fields = {"radius": radius, "bias": 1.5, "alpha": 0.3, "beta": beta}
        options = "LocalResponseNormalizationOptions"
        data = graph.input(reals(*shape))
        graph.add("LOCAL_RESPONSE_NORMALIZATION", [data], options=options, **fields)


def boxes(graph):
    # Few different scores, as a quantized detector gives.
    inputs = [graph.input(np.float32(rng.integers(0, 9, (40, 4))))]
    inputs += [graph.input(np.float32(rng.integers(0, 6, 40)) / 5), graph.integers(24)]
    inputs += [graph.constant(np.float32(0.4)), graph.constant(np.float32(0.1))]
    graph.add("NON_MAX_SUPPRESSION_V4", inputs, ["int32", "int32"])
    for sigma in (0, 0.5):
        sigma = graph.constant(np.float32(sigma))
        graph.add("NON_MAX_SUPPRESSION_V5", [*inputs, sigma], ["int32", "float32", "int32"])


def recurrent(graph):
    def state():
        return graph.tensor(shape=(2, 3), isVariable=True)

    def matrices(count, is_hybrid):
        return [graph.weights(3, depth, is_hybrid) for depth in (4, 3) for _ in range(count)]

    def rnn(is_hybrid):
        return [*matrices(1, is_hybrid), graph.constant(reals(3)), state()]

    def lstm(is_hybrid):
        biases = [graph.constant(reals(3)) for _ in range(4)]
        return [*matrices(4, is_hybrid), -1, -1, -1, *biases, -1, -1]

    for is_hybrid, is_time_major in ((False, True), (True, False)):
        shape = (5, 2, 4) if is_time_major else (2, 5, 4)
        data, second = graph.input(reals(*shape)), graph.input(reals(*shape))
        common = {"asymmetricQuantizeInputs": True, "fusedActivationFunction": RELU}
        step = graph.input(reals(2, 4))
        graph.add("RNN", [step, *rnn(is_hybrid)], options="RNNOptions", **common)
        common = {"timeMajor": is_time_major, "fusedActivationFunction": TANH}
        inputs = [data, *rnn(is_hybrid)]
        graph.add("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, options="SequenceRNNOptions", **common)
        # With merged outputs and the batch first, LiteRT reads an LSTM's state out of bounds.
        for merges, other in ((is_time_major, -1), (False, second)):
            both = {"types": ["float32"] * (1 if merges else 2), "mergeOutputs": merges, **common}
            inputs = [data, *rnn(is_hybrid), *rnn(is_hybrid), other, -1, -1]
            options = "BidirectionalSequenceRNNOptions"
            graph.add("BIDIRECTIONAL_SEQUENCE_RNN", inputs, options=options, **both)
            inputs = [data, *lstm(is_hybrid), *lstm(is_hybrid), *(state() for _ in range(4)), other]
            options = "BidirectionalSequenceLSTMOptions"
            graph.add("BIDIRECTIONAL_SEQUENCE_LSTM", inputs + [-1] * 8, options=options, **both)


def volumes(graph):
    data = graph.input(reals(2, 5, 4, 4, 2))
    for padding, stride, dilation in ((0, 2, 1), (1, 1, 2), (0, 1, 3), (1, 2, 1)):
        fields = {"padding": padding, "strideD": stride, "strideH": 2, "strideW": 1}
        fields |= {"dilationDFactor": dilation, "dilationWFactor": dilation}
        fields |= {"options": "Conv3DOptions", "fusedActivationFunction": padding}
        weights = graph.constant(reals(2, 3, 2, 2, 3))
        middle = graph.add("CONV_3D", [data, weights, graph.constant(reals(3))], **fields)
        inputs = [graph.integers([2, 5, 4, 4, 2]), weights, middle, graph.constant(reals(2))]
        graph.add("CONV_3D_TRANSPOSE", inputs, **fields)


def spectra(graph):
    for shape, length in (((3, 1, 13), [1, 16]), ((2, 5, 4), [4, 8])):
        inputs = [graph.input(reals(*shape)), graph.integers(length)]
        spectrum = graph.add("RFFT2D", inputs, ["complex64"])
        graph.add("REAL", [graph.add("SQUEEZE", [spectrum], ["complex64"], "SqueezeOptions")])
        graph.add("IMAG", [spectrum])
        flat = graph.add("RESHAPE", [spectrum, graph.integers([-1])], ["complex64"])
        graph.add("COMPLEX_ABS", [flat])


def sparse(graph):
    def index_list(kind, entries):
        return getattr(schema.SparseIndexVector, kind), filled(kind, values=entries)

    rows = filled("DimensionMetadata", format=schema.DimensionType.SPARSE_CSR)
    rows.arraySegmentsType, rows.arraySegments = index_list("Uint8Vector", [0, 2, 2, 3])
    rows.arrayIndicesType, rows.arrayIndices = index_list("Uint16Vector", [0, 2, 1])
    levels = [filled("DimensionMetadata", denseSize=size) for size in (3, 2, 4)]
    levels.insert(1, rows)
    blocks = filled(
        "SparsityParameters", traversalOrder=[0, 1, 2, 3], blockMap=[0, 1], dimMetadata=levels
    )
    dense = graph.add("DENSIFY", [graph.constant(reals(24), shape=(6, 12), sparsity=blocks)])
    graph.add("ADD", [dense, graph.input(reals(6, 12))], options="AddOptions")


def in_blocks(graph):
    scales = graph.constant(np.float16(rng.uniform(0.01, 0.2, (8, 2))))
    blocks = filled("BlockwiseQuantization", scales=scales, zeroPoints=-1, blockSize=32)
    kind = schema.QuantizationDetails.BlockwiseQuantization
    quantization = filled("QuantizationParameters", detailsType=kind, details=blocks)
    codes = rng.integers(0, 256, 8 * 32, "uint8")
    return graph.constant(codes, "int4", (8, 64), quantization=quantization)


def block_table(graph):
    graph.add("EMBEDDING_LOOKUP", [graph.input(np.int32([7, 0, 3])), in_blocks(graph)])


def block_layer(graph):
    inputs = [graph.input(reals(2, 64)), in_blocks(graph), graph.constant(reals(8))]
    graph.add("FULLY_CONNECTED", inputs, [graph.tensor(shape=(2, 8))], "FullyConnectedOptions")


def composite(graph):
    inner = Graph(graph.model)
    sides = [inner.input(reals(2, 3)), inner.input(reals(3))]
    inner.graph.outputs = [inner.add("TANH", [inner.add("MUL", sides, options="MulOptions")])]
    fields = {"name": "test.gate", "decompositionSubgraphIndex": 1, "compositeAttributes": [0]}
    inputs = [graph.input(reals(2, 3)), graph.input(reals(3))]
    graph.add("STABLEHLO_COMPOSITE", inputs, options="StableHLOCompositeOptions", **fields)


def list_loop(graph):
    """It writes the square of each entry of a list back, in the way of a Keras recurrent layer."""
    condition, body = Graph(graph.model), Graph(graph.model)
    for part in (graph, condition, body):
        step, entries = part.input(np.zeros(1, "int32")), part.input(reals(4, 3))
    condition.add("LESS", [step, condition.integers([4])], ["bool"])

    def joined(parts, result):
        return body.add("CONCATENATION", parts, [result], "ConcatenationOptions")

    def sliced(begin, size):
        result = body.tensor(shape=(1, 1), shapeSignature=[-1, -1])
        return body.add("SLICE", [entries, begin, size], [result])

    after = body.add("ADD", [step, body.integers([1])], ["int32"], "AddOptions")
    head = sliced(body.integers([0, 0]), joined([step, body.integers([-1])], "int32"))
    tail = sliced(joined([after, body.integers([0])], "int32"), body.integers([-1, -1]))
    entry = body.add("SQUARE", [body.add("GATHER", [entries, step], options="GatherOptions")])
    body.graph.outputs = [after, joined([head, entry, tail], body.tensor(shape=(4, 3)))]
    fields = {"condSubgraphIndex": 1, "bodySubgraphIndex": 2}
    graph.add("WHILE", [step, entries], ["int32", "float32"], "WhileOptions", **fields)


def rewritten(graph):
    """Operators write a variable, and an empty list, which are no constants then."""
    state = graph.tensor(shape=(1, 2), isVariable=True)
    graph.add("DEQUANTIZE", [graph.constant(np.float16(reals(1, 2)))], [state])
    graph.graph.outputs.clear()
    weights = [graph.constant(reals(*shape)) for shape in ((2, 3), (2, 2), (2,))]
    graph.add("RNN", [graph.input(reals(1, 3)), *weights, state], options="RNNOptions")
    inputs = [graph.input(np.int32([5, 7])), graph.integers([2, 0]), graph.integers(0)]
    graph.add(
        "SPLIT_V", inputs, ["int32", graph.tensor("int32", [0])], "SplitVOptions", numSplits=2
    )
    graph.graph.outputs.pop()


MODELS = {
    "litert": [values, norms, boxes, recurrent, volumes, spectra, sparse, block_table]
    + [composite, list_loop, rewritten],
    "litert-optimized": [norms, block_layer],
    "litert-default": [block_layer],
}


def record(content, fed, kernels):
    interpreter = Interpreter(
        model_content=content,
        experimental_preserve_all_tensors=True,
        experimental_op_resolver_type=kernels,
    )
    interpreter.allocate_tensors()
    for index, array in fed.items():
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    written = [entry["index"] for entry in interpreter.get_output_details()]
    return {str(index): interpreter.get_tensor(index) for index in [*fed, *written]}


def main(out):
    out.mkdir(parents=True, exist_ok=True)
    for make in dict.fromkeys(make for makers in MODELS.values() for make in makers):
        graph = Graph()
        make(graph)
        builder = flatbuffers.Builder()
        builder.Finish(graph.model.Pack(builder), b"TFL3")
        content = bytes(builder.Output())
        (out / f"{make.__name__}.tflite").write_bytes(content)
        for engine in (engine for engine, makers in MODELS.items() if make in makers):
            dumps = record(content, graph.fed, KERNELS[engine])
            np.savez_compressed(out / f"{make.__name__}.{engine}.npz", **dumps)


main(pathlib.Path(sys.argv[2]))
