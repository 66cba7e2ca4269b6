"""Every row of the table of operators, against the real engines' recordings."""

import inspect
import json

import numpy as np
import pytest
from conftest import DATA

import qnpu


def recorded_cases():
    for path in sorted((DATA / "cases").glob("*.jsonl")):
        for line in path.read_text().splitlines():
            if line.startswith("{"):
                yield json.loads(line)


CASES = {}
for recorded in recorded_cases():
    CASES.setdefault(recorded["op"], []).append(recorded)


def tensor_of(fields):
    if fields is None:
        return None
    import ml_dtypes

    dtype = np.dtype(getattr(ml_dtypes, fields["dtype"], fields["dtype"]))
    values = np.array(fields["data"], float if "float" in dtype.name else None)
    keywords = {key: fields.get(key) for key in ("scale", "zero_point", "axis", "block", "layout")}
    if isinstance(keywords["scale"], list) and keywords["axis"] is None:
        keywords["axis"] = (fields.get("layout") or "O").find("O")
    return qnpu.Tensor(values.astype(dtype).reshape(fields["shape"]), **keywords)


def emptied(tensor):
    keywords = {key: getattr(tensor, key) for key in ("axis", "block", "layout")}
    return qnpu.Tensor(np.zeros_like(tensor.codes), tensor.scale, tensor.zero_point, **keywords)


@pytest.mark.parametrize("op", CASES)
def test_gives_what_the_checker_takes_for_the_recordings(op):
    function = getattr(qnpu, op, None) or getattr(qnpu, op + "_")
    equal = 0
    for case in CASES[op]:
        inputs, outputs = ([*map(tensor_of, case[key])] for key in ("inputs", "outputs"))
        keywords = {**case.get("attrs", {}), "rounding": case.get("rounding")}
        report = qnpu.check(outputs, op, *inputs, engine=case.get("engine"), **keywords)
        assert report.passed, report
        row = report.rows[0]
        if row.verdict == "match" and "accumulator" not in row and not row.mismatches:
            targets = [emptied(output) for output in outputs]
            function(*inputs, out=targets, engine=row.engine, **keywords)
            equal += all(a.codes.tobytes() == b.codes.tobytes() for a, b in zip(targets, outputs))
        else:
            equal += 1
    assert equal == len(CASES[op])


@pytest.mark.parametrize("op", qnpu.operators)
def test_each_row_is_a_documented_function(op):
    function = getattr(qnpu, op, None) or getattr(qnpu, op + "_")
    assert not inspect.isfunction(function), "the package has another function of this name"
    assert ">>> " in function.__doc__
    with pytest.raises(TypeError, match="there are 0 inputs"):
        function()


def codes(values, scale=0.5, zero_point=0, **keywords):
    return qnpu.Tensor(values, scale, zero_point, dtype="int8", **keywords)


def test_derives_the_output():
    x = codes(np.full((1, 3, 8, 6), 10), layout="NCHW")
    weights = codes(np.full((4, 3, 3, 3), 2), [0.1, 0.1, 0.2, 0.2], layout="OHWI")
    y = qnpu.conv2d(x, weights, bias=np.int32([0, 20, 0, 0]), stride=(2, 1), scale=1, zero_point=-1)
    assert (y.shape, y.layout, y.dtype, y.zero_point) == ((1, 4, 3, 4), "NCHW", "int8", -1)
    assert y.codes[0, :, 0, 0].tolist() == [26, 27, 53, 53]
    assert qnpu.conv2d(x, weights, scale=1, layout="NHWC").shape == (1, 6, 4, 4)


def test_keeps_the_scale_only_where_the_operator_does():
    x = codes(np.arange(8).reshape(1, 2, 2, 2), 0.25, 3)
    for y in (
        qnpu.max_pool2d(x, window=2),
        qnpu.concat([x, x], axis=1),
        *qnpu.split(x, axis=1, sections=2),
    ):
        assert (y.scale, y.zero_point) == (0.25, 3)
    assert qnpu.maximum(x, x).scale == qnpu.reduce_max(x, axes=1).scale == 0.25
    assert isinstance(qnpu.arg_max(x, axis=3), np.ndarray)
    assert isinstance(qnpu.transpose(x.codes, perm=range(4)), np.ndarray)
    for call in (
        lambda: qnpu.add(x, x),
        lambda: qnpu.conv2d(x, x),
        lambda: qnpu.requantize(x),
        lambda: qnpu.exp(x),
        lambda: qnpu.matmul(x, x),
    ):
        with pytest.raises(ValueError, match="scale"):
            call()


def test_a_kept_plan_serves_only_the_same_call():
    x = codes([1, -1, 3], 0.25)
    assert qnpu.add(x, x, scale=1).codes.tolist() == [1, -1, 2]
    assert qnpu.add(x, x, scale=1, engine="xnnpack").codes.tolist() == [1, 0, 2]
    assert qnpu.add(x, x, scale=1, rounding="truncate").codes.tolist() == [0, 0, 1]
    assert qnpu.add(x, x, scale=1, activation="relu").codes.tolist() == [1, 0, 2]
    assert qnpu.add(x, x, scale=1, zero_point=5).codes.tolist() == [6, 4, 7]
    assert qnpu.add(x, codes([1, -1, 3], 0.75), scale=1).codes.tolist() == [1, -1, 3]
    weights = codes([[1, 1, 1]], 4)
    assert qnpu.fully_connected(x, weights, scale=1).codes.item() == 3
    weights.codes[:] = 2
    assert qnpu.fully_connected(x, weights, scale=1).codes.item() == 6


def test_takes_an_engine_as_a_dictionary_or_a_file(tmp_path):
    x, path = codes(np.reshape([1, 2], (1, 1, 2, 1))), tmp_path / "mine.json"
    for form, average in ("divide_floor", 1), ("divide_away", 2):
        engine = {"base": "tflite", "rules": [{"op": "avg_pool2d", "form": form}]}
        path.write_text(json.dumps(engine))
        for given in engine, path:
            assert qnpu.avg_pool2d(x, window=(1, 2), engine=given).codes.item() == average


def test_assert_output_of_prints_the_diagnosis(random):
    x = codes(random.integers(-128, 128, 500), 0.3)
    qnpu.testing.assert_output_of(qnpu.requantize(x, scale=1), qnpu.requantize, x)
    wrong = qnpu.requantize(x, scale=1, rounding="truncate")
    with pytest.raises(AssertionError, match=r"(?s)elements differ.*rounds by truncate.*Element"):
        qnpu.testing.assert_output_of(wrong, "requantize", x, explain="first")
    qnpu.testing.assert_output_of(wrong.codes, "requantize", x, scale=1, tolerance=1)
    with pytest.raises(ValueError, match="shape|extent"):
        qnpu.testing.assert_output_of(wrong.codes[1:], "requantize", x, scale=1)
