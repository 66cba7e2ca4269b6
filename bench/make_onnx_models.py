"""make_onnx_models.py FOLDER: ResNet-18 and MobileNetV2 at 224x224 with random weights, as ONNX
Runtime quantizes them: QDQ, uint8 activations, and int8 weights with a scale a channel."""

import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime import quantization

IMAGE = [1, 3, 224, 224]
CLASSES = 1000


class Maps(NamedTuple):
    name: str
    channels: int


class Network:
    def __init__(self) -> None:
        self.random = np.random.default_rng(1)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.samples = 4

    def image(self) -> np.ndarray:
        return self.random.normal(0.2, 1, IMAGE).astype(np.float32)

    def get_next(self) -> dict[str, np.ndarray] | None:
        """Feeds the quantizer's calibration."""
        self.samples -= 1
        return {"image": self.image()} if self.samples >= 0 else None

    def apply(self, kind: str, source: Maps, *operands: Any, **attributes: Any) -> Maps:
        names = [source.name]
        for operand in operands:
            names.append(operand.name if isinstance(operand, Maps) else f"c{len(self.constants)}")
            if not isinstance(operand, Maps):
                values = np.asarray(operand, np.float32)
                self.constants.append(numpy_helper.from_array(values, names[-1]))
        result = f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [result], **attributes))
        return Maps(result, source.channels)

    def weighted(self, kind: str, source: Maps, shape: list[int], **attributes: Any) -> Maps:
        weights = self.random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
        bias = self.random.normal(0, 0.15, shape[0])
        return Maps(self.apply(kind, source, weights, bias, **attributes).name, shape[0])

    def conv(self, x: Maps, channels: int, size: int = 1, stride: int = 1, group: int = 1) -> Maps:
        shape = [channels, x.channels // group, size, size]
        return self.weighted(
            "Conv", x, shape, strides=[stride] * 2, pads=[size // 2] * 4, group=group
        )


def resnet18(net: Network, x: Maps) -> Maps:
    x = net.apply("Relu", net.conv(x, 64, 7, 2))
    x = net.apply("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for channels in np.repeat([64, 128, 256, 512], 2).tolist():
        stride = channels // x.channels
        branch = net.conv(net.apply("Relu", net.conv(x, channels, 3, stride)), channels, 3)
        shortcut = net.conv(x, channels, 1, stride) if stride > 1 else x
        x = net.apply("Relu", net.apply("Add", branch, shortcut))
    return x


def mobilenet_v2(net: Network, x: Maps) -> Maps:
    def unit(*arguments: Any) -> Maps:
        return net.apply("Clip", net.conv(*arguments), 0, 6)

    x = net.conv(unit(unit(x, 32, 3, 2), 32, 3, 1, 32), 16)
    for channels in np.repeat([24, 32, 64, 96, 160, 320], [2, 3, 4, 3, 3, 1]).tolist():
        inner = 6 * x.channels
        stride = 1 if channels in (x.channels, 96, 320) else 2
        branch = net.conv(unit(unit(x, inner), inner, 3, stride, inner), channels)
        x = net.apply("Add", x, branch) if channels == x.channels else branch
    return unit(x, 1280)


def write(architecture: Callable[[Network, Maps], Maps], folder: Path) -> None:
    net = Network()
    features = architecture(net, Maps("image", IMAGE[1]))
    features = net.apply("Flatten", net.apply("GlobalAveragePool", features))
    scores = net.weighted("Gemm", features, [CLASSES, features.channels], transB=1)
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in (("image", IMAGE), (scores.name, [1, CLASSES]))
    ]
    graph = helper.make_graph(net.nodes, folder.name, ends[0], ends[1], net.constants)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    folder.mkdir(parents=True, exist_ok=True)
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        model, folder / "model.onnx", net, per_channel=True, activation_type=unsigned
    )
    np.save(folder / "input.npy", net.image())


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for each in resnet18, mobilenet_v2:
        write(each, Path(sys.argv[1], f"onnx_{each.__name__}"))
