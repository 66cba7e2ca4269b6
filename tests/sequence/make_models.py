"""Converts tiny models with state or control flow, and records frames of their reference kernels.

usage: make_models.py FOLDER
Writes NAME/model.tflite, and NAME/frames/N.npz with the inputs and operator outputs of each frame
under their tensor indices. It needs TensorFlow.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

random = np.random.default_rng(1)
FRAME = tf.TensorSpec([1, 4], name="frame")


def weights(*shape: int) -> Any:
    return tf.constant(random.normal(0, 0.6, shape).astype(np.float32))


def frame() -> Any:
    return random.uniform(-1, 1, FRAME.shape).astype(np.float32)


def ring() -> Any:
    """A streaming layer, whose variable starts from values that CALL_ONCE assigns."""
    module = tf.Module()
    module.kept, matrix = tf.Variable(weights(1, 8)), weights(12, 3)

    @tf.function(input_signature=[FRAME])
    def step(values: Any) -> Any:
        window = tf.concat([module.kept, values], 1)
        module.kept.assign(window[:, 4:])
        return window @ matrix

    return tf.lite.TFLiteConverter.from_concrete_functions([step.get_concrete_function()], module)


def control() -> Any:
    """Both the branch and the number of turns depend on the input."""
    first, second = weights(4, 4), weights(4, 4)

    @tf.function(input_signature=[FRAME])
    def step(values: Any) -> Any:
        chosen = tf.cond(values[0, 0] > 0, lambda: tf.tanh(values @ first), lambda: values * 0.5)
        turns = tf.cast(values[0, 1] * 3 + 3, tf.int32)
        return tf.while_loop(
            lambda turn, _: turn < turns,
            lambda turn, state: (turn + 1, tf.sigmoid(state @ second)),
            [0, chosen],
        )[1]

    return tf.lite.TFLiteConverter.from_concrete_functions([step.get_concrete_function()], step)


def signatures(folder: Path) -> bytes:
    module = tf.Module()
    module.half = tf.function(lambda frame: {"halved": frame * 0.5}, input_signature=[FRAME])
    module.less = tf.function(lambda frame: {"lowered": frame - 3}, input_signature=[FRAME])
    tf.saved_model.save(module, str(folder), {"half": module.half, "less": module.less})
    model: bytes = tf.lite.TFLiteConverter.from_saved_model(str(folder)).convert()
    tf.io.gfile.rmtree(str(folder))
    return model


def record(folder: Path, model: bytes, frames: int) -> None:
    (folder / "frames").mkdir(parents=True)
    (folder / "model.tflite").write_bytes(model)
    interpreter = tf.lite.Interpreter(
        model_content=model,
        experimental_op_resolver_type=tf.lite.experimental.OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    source = interpreter.get_input_details()[0]["index"]
    shown = [source]
    for operator in interpreter._get_ops_details():
        if operator["op_name"] != "VAR_HANDLE":
            shown += [index for index in operator["outputs"] if index >= 0]
    for number in range(frames):
        interpreter.set_tensor(source, frame())
        interpreter.invoke()
        tensors = {str(index): interpreter.get_tensor(index) for index in shown}
        np.savez(folder / "frames" / str(number), **tensors)


def main() -> None:
    out = Path(sys.argv[1])
    streaming = ring()
    streaming.optimizations = [tf.lite.Optimize.DEFAULT]
    streaming.representative_dataset = lambda: ([frame()] for _ in range(20))
    streaming._experimental_variable_quantization = True
    record(out / "ring", streaming.convert(), 4)
    record(out / "control", control().convert(), 4)
    (out / "signatures.tflite").write_bytes(signatures(out / "saved"))


if __name__ == "__main__":
    main()
