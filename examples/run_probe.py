#!/usr/bin/env python3
"""Runs the output of `qnpu probe` through an engine on this computer, and writes output.bin.

qnpu probe --out probe
run_probe.py ENGINE probe
qnpu check probe/probe.json

The engine onnxruntime needs onnx and onnxruntime, and also leaves probe.onnx. The others need
TensorFlow.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

TFLITE_RESOLVERS = {
    "tflite": "BUILTIN_REF",
    "tflite-optimized": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "xnnpack": "AUTO",
}


def run_tflite(folder: Path, engine: str) -> bytes:
    import tensorflow as tf

    interpreter = tf.lite.Interpreter(
        model_path=str(folder / "probe.tflite"),
        experimental_op_resolver_type=tf.lite.experimental.OpResolverType[TFLITE_RESOLVERS[engine]],
    )
    interpreter.allocate_tensors()
    operators = [operator["op_name"] for operator in interpreter._get_ops_details()]
    if engine == "xnnpack" and "DELEGATE" not in operators:
        raise SystemExit("the XNNPACK delegate did not take the layer")
    (source,) = interpreter.get_input_details()
    (result,) = interpreter.get_output_details()
    codes = np.fromfile(folder / "input.bin", np.int8)
    interpreter.set_tensor(source["index"], codes.reshape(source["shape"]))
    interpreter.invoke()
    return interpreter.get_tensor(result["index"]).tobytes()


def channels_first(tensor: dict[str, Any]) -> np.ndarray:
    codes = np.array(tensor["data"], tensor["dtype"]).reshape(tensor["shape"])
    return codes.transpose(0, 3, 1, 2).copy()


def run_onnxruntime(folder: Path) -> bytes:
    import onnx
    import onnxruntime
    from onnx import helper, numpy_helper

    case = json.loads((folder / "probe.json").read_text())
    source, weights, bias = case["inputs"]
    (result,) = case["outputs"]
    constants = {
        "input_scale": np.array(source["scale"], np.float32),
        "input_zero_point": np.array(source["zero_point"], np.int8),
        "weights": channels_first(weights),
        "weight_scales": np.array(weights["scale"], np.float32),
        "weight_zero_points": np.zeros(len(weights["scale"]), np.int8),
        "output_scale": np.array(result["scale"], np.float32),
        "output_zero_point": np.array(result["zero_point"], np.int8),
        "bias": np.array(bias["data"], np.int32),
    }
    codes = channels_first(source)
    output_shape = [result["shape"][axis] for axis in (0, 3, 1, 2)]
    graph = helper.make_graph(
        [helper.make_node("QLinearConv", ["input", *constants], ["output"])],
        "probe",
        [helper.make_tensor_value_info("input", onnx.TensorProto.INT8, codes.shape)],
        [helper.make_tensor_value_info("output", onnx.TensorProto.INT8, output_shape)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    onnx.save(model, folder / "probe.onnx")
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    (output,) = session.run(None, {"input": codes})
    return output.transpose(0, 2, 3, 1).tobytes()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("engine", choices=[*TFLITE_RESOLVERS, "onnxruntime"])
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    if arguments.engine == "onnxruntime":
        output = run_onnxruntime(arguments.folder)
    else:
        output = run_tflite(arguments.folder, arguments.engine)
    (arguments.folder / "output.bin").write_bytes(output)


if __name__ == "__main__":
    main()
