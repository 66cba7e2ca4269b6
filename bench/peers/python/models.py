"""A whole .tflite model."""

import math
from pathlib import Path
from typing import Any

from ai_edge_litert import schema_py_generated as schema
from tflite_peer import serialize


class Model:
    def __init__(self, file: Path) -> None:
        self.model: Any = schema.ModelT.InitFromPackedBuf(file.read_bytes())
        self.graph = self.model.subgraphs[0]

    def for_tflite(self) -> bytes:
        """Returns the file with the channel axis of its biases mended, or TFLite refuses it."""
        for tensor in self.graph.tensors:
            if tensor.quantization and tensor.shape is not None and len(tensor.shape) == 1:
                tensor.quantization.quantizedDimension = 0
        return serialize(self.model)

    def multiply_adds(self) -> int:
        operators = schema.BuiltinOperator
        weighted = (operators.CONV_2D, operators.DEPTHWISE_CONV_2D, operators.FULLY_CONNECTED)
        total = 0
        for node in self.graph.operators:
            code = self.model.operatorCodes[node.opcodeIndex]
            if max(code.builtinCode, code.deprecatedBuiltinCode) in weighted:
                positions = self.graph.tensors[node.outputs[0]].shape[:-1]
                weights = self.graph.tensors[node.inputs[1]].shape
                total += math.prod(map(int, (*positions, *weights)))
        return total
