"""An .onnx model, whose tensors go by their names."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import qnpu


def qdq_model(dtype, random):
    """Two convolutions, of which the first has a number for its name."""
    nodes, constants = [], []

    def constant(value):
        constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(constants)}"))
        return constants[-1].name

    def add(kind, inputs, name, **attributes):
        nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def through_codes(real, name, scale):
        parameters = [constant(np.float32(scale)), constant(dtype(np.iinfo(dtype).min + 120))]
        codes = add("QuantizeLinear", [real, *parameters], name)
        return add("DequantizeLinear", [codes, *parameters], name + "/real")

    x = through_codes("x", "/input/codes", 0.02)
    for name, scale in ("3", 0.07), ("/conv.1/codes:0", 0.3):
        taps = constant(random.integers(-127, 128, (8, 8, 3, 3), np.int8))
        parameters = [constant(np.float32(0.003)), constant(np.int8(0))]
        weights = add("DequantizeLinear", [taps, *parameters], name + "/weights")
        x = through_codes(add("Conv", [x, weights], name + "/sum", pads=[1] * 4), name, scale)
    ends = [
        [helper.make_tensor_value_info(end, TensorProto.FLOAT, ["n", 8, 6, 5])] for end in ("x", x)
    ]
    graph = helper.make_graph(nodes, "two", *ends, constants)
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_records_runs_and_finds_a_planted_fault(dtype, random, tmp_path):
    path, x = tmp_path / "model.onnx", random.normal(0, 1, (2, 8, 6, 5))
    path.write_bytes(qdq_model(dtype, random).SerializeToString())
    model, dumps = qnpu.load(path), qnpu.record(path, x)
    assert list(dumps) == ["/input/codes", "3", "/conv.1/codes:0", "/conv.1/codes:0/real"]
    tensors = model.run({"x": x})
    for name, array in dumps.items():
        np.testing.assert_array_equal(tensors[name], array, strict=True)
    np.testing.assert_array_equal(model(x), dumps["/conv.1/codes:0/real"], strict=True)
    assert model.check(x, dumps=dumps).passed and model.check(x, dumps=tensors).passed

    report = model.check(x, dumps=model.run(x, rounding="truncate"))
    assert (report.passed, report.first_bad.tensor, report.first_bad.causes) == (
        False,
        "3",
        ["rounding"],
    )


def test_a_scale_may_be_an_input():
    def value(name, kind, shape):
        return helper.make_tensor_value_info(name, kind, shape)

    node = helper.make_node("QuantizeLinear", ["x", "scale"], ["y"])
    inputs = [value("x", TensorProto.FLOAT, [2]), value("scale", TensorProto.FLOAT, [])]
    graph = helper.make_graph([node], "one", inputs, [value("y", TensorProto.UINT8, [2])])
    model = qnpu.load(helper.make_model(graph).SerializeToString())
    assert model([4.0, 8.0], 2.0).tolist() == [2, 4]
    assert model.run([4.0, 8.0], 0.5)["y"].tolist() == [8, 16]


def test_an_output_may_be_an_initializer():
    anchors = np.float32([1, 2, 3])
    x, y, kept = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n"]) for name in ("x", "y", "kept")
    )
    nodes = [helper.make_node("Relu", ["x"], ["y"])]
    graph = helper.make_graph(
        nodes, "relu", [x], [y, kept], [numpy_helper.from_array(anchors, "kept")]
    )
    content = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    model = qnpu.load(content.SerializeToString())
    assert [output.name for output in model.outputs] == ["y", "kept"]
    assert [array.tolist() for array in model(np.float32([-1, 4]))] == [[0, 4], [1, 2, 3]]
