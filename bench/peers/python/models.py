"""Whole models: the qnpu command, and what TFLite needs to load the same file."""

import json
import math
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from tflite_peer import serialize
from workload import Array


class Model:
    def __init__(self, folder: Path, tool: str) -> None:
        self.file = folder / "model.tflite"
        self.input_file = folder / "input.npy"
        self.tool = tool
        self.model: Any = schema.ModelT.InitFromPackedBuf(self.file.read_bytes())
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

    def run_qnpu(self, *arguments: str) -> dict[str, Any]:
        command = [self.tool, "run", str(self.file), "--input", str(self.input_file), "--json"]
        done = subprocess.run([*command, *arguments], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"qnpu run: {(done.stderr + done.stdout).strip()}")
        report: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
        return report

    def qnpu_tensors(self, *arguments: str) -> dict[int, Array]:
        """Returns every operator's output, by tensor index."""
        with tempfile.TemporaryDirectory() as folder:
            self.run_qnpu("--out", folder, *arguments)
            return {int(file.stem): np.load(file) for file in sorted(Path(folder).glob("*.npy"))}
