"""Converts tiny models with TensorFlow, and records every tensor of its reference kernels.

usage: make_models.py FOLDER [SEED]
Writes NAME.tflite, and NAME.npz with the inputs and operator outputs under their tensor indices.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

SEED = int(sys.argv[2]) if len(sys.argv) > 2 else 1
random = np.random.default_rng(SEED)


def weights(*shape: int) -> Any:
    return tf.constant(random.normal(0, 0.4, shape).astype(np.float32))


def convolutions(image: Any) -> list[Any]:
    first = tf.nn.conv2d(image, weights(3, 2, 3, 4), [1, 2, 1, 1], "SAME") + weights(4)
    first = tf.nn.relu6(first)
    dilated = tf.nn.conv2d(first, weights(2, 2, 4, 4), 1, "SAME", dilations=[1, 1, 2, 1])
    grouped = tf.nn.conv2d(dilated, weights(1, 3, 2, 6), 1, "VALID")
    deep = tf.nn.depthwise_conv2d(grouped, weights(3, 2, 6, 2), [1, 1, 1, 1], "SAME") + weights(12)
    averaged = tf.nn.avg_pool2d(deep, [2, 3], [1, 2], "SAME")
    largest = tf.nn.max_pool2d(deep, [3, 2], [2, 1], "VALID")
    rows = tf.nn.relu(tf.reduce_mean(averaged, [1, 2]) @ weights(12, 5) + weights(5))
    return [tf.nn.softmax(rows), tf.reshape(largest, [1, -1]) @ weights(48, 3)]


def activations(left: Any, right: Any) -> list[Any]:
    total = left + right
    product = tf.nn.relu(total * (left - right))
    return [
        tf.sigmoid(product),
        tf.tanh(total),
        tf.nn.leaky_relu(total, 0.3),
        tf.nn.relu(left),
        tf.nn.relu6(left),
        tf.reduce_mean(total, -1, keepdims=True),
        tf.nn.softmax(left),
    ]


def byte_activations(left: Any, right: Any) -> list[Any]:
    swish = left * tf.nn.relu6(left + 3.0) * (1.0 / 6.0)
    return [*activations(left, right), swish, tf.maximum(tf.minimum(left, 1.0), -1.0)]


def moves(image: Any) -> list[Any]:
    padded = tf.pad(image, [[0, 0], [1, 1], [0, 2], [0, 0]])
    filled = tf.pad(image, [[0, 0], [1, 0], [0, 0], [0, 1]], constant_values=0.5)
    folded = tf.nn.space_to_depth(padded, 2)
    one, other = tf.split(folded, 2, axis=3)
    head, tail = tf.split(image, [1, -1], axis=-2)
    spread = tf.space_to_batch(image, [3, 2], [[2, 0], [1, 1]])
    joined = tf.concat([other, one], axis=1)
    return [
        tf.transpose(tf.nn.depth_to_space(joined, 2), [0, 3, 1, 2]),
        tf.slice(filled, [0, 1, 0, 1], [1, -1, 2, 3]),
        tail[:, 1:-1, ..., :3],
        tf.batch_to_space(spread, [2, 3], [[0, 1], [2, 0]]),
        tail[0, -1, tf.newaxis, 1:],
        tf.stack(tf.unstack(tf.expand_dims(tf.squeeze(head), 1), axis=0), axis=-1),
    ]


def open_batch(image: Any) -> list[Any]:
    batch = tf.shape(image)[0]
    wide = tf.nn.conv2d_transpose(image, weights(3, 2, 2, 3), [batch, 6, 8, 2], 2, "SAME")
    wide = tf.nn.relu(wide + weights(2))
    wider = tf.nn.conv2d_transpose(wide, weights(2, 3, 1, 2), [batch, 7, 10, 1], 1, "VALID")
    rows = tf.reshape(wider, [batch * 2, 5, 7])
    return [tf.tensordot(rows, weights(7, 3), 1)]


def with_unsupported(image: Any) -> list[Any]:
    first = tf.nn.conv2d(image, weights(1, 1, 3, 2), 1, "SAME")
    resized = tf.image.resize(first, [4, 4])
    return [tf.nn.conv2d(resized, weights(2, 2, 2, 3), 1, "VALID")]


@dataclass
class Recipe:
    function: Callable[..., list[Any]]
    shapes: list[list[int | None]]
    edge_type: Any = tf.int8
    is_wide: bool = False
    options: tuple[tuple[str, Any], ...] = ()


IMAGE: list[list[int | None]] = [[1, 7, 7, 3]]
PAIR: list[list[int | None]] = [[2, 3, 8], [3, 1]]
BY_OFFSET = (("_experimental_use_buffer_offset", True),)
PER_TENSOR = (("_experimental_disable_per_channel", True),)
RECIPES = {
    "convolutions": Recipe(convolutions, IMAGE, tf.float32),
    "convolutions_16x8": Recipe(convolutions, IMAGE, tf.int16, True),
    "convolutions_uint8": Recipe(convolutions, IMAGE, tf.uint8, False, PER_TENSOR + BY_OFFSET),
    "activations": Recipe(byte_activations, PAIR),
    "activations_16x8": Recipe(activations, PAIR, tf.float32, True),
    "moves": Recipe(moves, [[1, 4, 4, 4]]),
    "open_batch": Recipe(open_batch, [[None, 3, 4, 3]]),
    "open_batch_16x8": Recipe(open_batch, [[None, 3, 4, 3]], tf.int16, True),
    "unsupported": Recipe(with_unsupported, [[1, 3, 3, 3]]),
}


def convert(recipe: Recipe) -> bytes:
    def samples() -> Iterator[list[Any]]:
        for _ in range(8):
            yield [
                random.normal(0.3, 2, [size or 1 for size in shape]).astype("float32")
                for shape in recipe.shapes
            ]

    specs = [tf.TensorSpec(shape, name=f"input{i}") for i, shape in enumerate(recipe.shapes)]
    function = tf.function(recipe.function, autograph=False)
    concrete = function.get_concrete_function(*specs)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = samples
    wide = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
    converter.target_spec.supported_ops = [
        wide if recipe.is_wide else tf.lite.OpsSet.TFLITE_BUILTINS_INT8
    ]
    converter.inference_input_type = converter.inference_output_type = recipe.edge_type
    for option, value in recipe.options:
        setattr(converter, option, value)
    return bytes(converter.convert())


def record(model: bytes, only_moves: bool = False) -> dict[str, Any]:
    # The reference kernels lack an int8 DEPTH_TO_SPACE, and moving data has no arithmetic.
    kernels = tf.lite.experimental.OpResolverType
    interpreter = tf.lite.Interpreter(
        model_content=model,
        experimental_op_resolver_type=(
            kernels.BUILTIN_WITHOUT_DEFAULT_DELEGATES if only_moves else kernels.BUILTIN_REF
        ),
        experimental_preserve_all_tensors=True,
    )
    for entry in interpreter.get_input_details():
        shape = [3 if size < 0 else size for size in entry["shape_signature"]]
        interpreter.resize_tensor_input(entry["index"], shape)
    interpreter.allocate_tensors()
    indices = []
    for entry in interpreter.get_input_details():
        values = random.normal(0.3, 2, entry["shape"])
        if entry["dtype"] != np.float32:
            limits = np.iinfo(entry["dtype"])
            values = random.integers(limits.min, limits.max, entry["shape"], endpoint=True)
        interpreter.set_tensor(entry["index"], values.astype(entry["dtype"]))
        indices.append(entry["index"])
    interpreter.invoke()
    for operator in interpreter._get_ops_details():
        indices.extend(operator["outputs"])
    return {str(index): interpreter.get_tensor(index) for index in indices}


def with_custom_resize(model: bytes) -> bytes:
    """Renames the resize as a vendor's own operator, which no reader can know."""
    parsed = flatbuffer_utils.read_model_from_bytearray(model)
    for code in parsed.operatorCodes:
        if code.builtinCode == schema.BuiltinOperator.RESIZE_BILINEAR:
            code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.CUSTOM
            code.customCode = "VendorResize"
    return bytes(flatbuffer_utils.convert_object_to_bytearray(parsed))


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name, recipe in RECIPES.items():
        model = convert(recipe)
        saved = with_custom_resize(model) if recipe.function is with_unsupported else model
        (folder / f"{name}.tflite").write_bytes(saved)
        np.savez(folder / f"{name}.npz", **record(model, recipe.function is moves))


if __name__ == "__main__":
    main()
