"""Every row of the table of number formats."""

import pickle

import ml_dtypes
import numpy as np
import pytest
from conftest import DATA

import qnpu

PAIRS = [(name, engine) for name, engines in qnpu.formats.items() for engine in engines]


@pytest.mark.parametrize(("name", "engine"), PAIRS)
def test_gives_the_arrays_of_the_command(name, engine, random, tmp_path):
    x = np.abs(random.normal(0, 1, (256, 2)).astype(np.float32)).T
    np.save(tmp_path / "x.npy", x)
    options = {"format": name, "engine": engine, "out": tmp_path / "q.npz"}
    assert qnpu.report.run_command(["quantize", str(tmp_path / "x.npy")], options, {}).passed
    written = dict(np.load(tmp_path / "q.npz"))
    t = pickle.loads(pickle.dumps(qnpu.quantize(x, format=name, engine=engine)))
    assert set(t.arrays) >= set(written) - {"input", "dequantized"}
    for key, array in t.arrays.items():
        np.testing.assert_array_equal(array, written[key], strict=True)
    np.testing.assert_array_equal(qnpu.dequantize(t), written["dequantized"], strict=True)


def test_gives_a_librarys_recorded_bytes():
    recorded = np.load(DATA / "formats/recorded/mxfp4.mlx.npz")
    t = qnpu.quantize(recorded["input"], format="mxfp4", engine="mlx")
    np.testing.assert_array_equal(t.codes, recorded["codes"], strict=True)
    np.testing.assert_array_equal(t.scales, recorded["scales"], strict=True)
    out = np.empty(t.codes.shape[::-1], np.float32).T
    assert qnpu.dequantize(t, out=out) is out
    np.testing.assert_array_equal(out, recorded["dequantized"])


def test_a_wrong_rule_is_a_mismatch(random):
    x = random.normal(0, 1, (8, 64))
    t = qnpu.quantize(x, format="mxfp4", engine="mlx")
    qnpu.testing.assert_output_of(t, "quantize", x)
    with pytest.raises(AssertionError, match="mlx"):
        qnpu.testing.assert_output_of(t, "quantize", x, engine="torchao")


@pytest.mark.parametrize(
    ("kind", "words", "keywords"),
    [
        (ValueError, "mxfp4", {"format": "mxfp5"}),
        (ValueError, "torchao", {"format": "mxfp4", "engine": "tflite"}),
        (ValueError, "256", {"format": "gguf_q4_k"}),
        (ValueError, "blocks of 0", {"format": "mxfp4", "block": 0}),
        (ValueError, "scales", {"format": "mxfp4", "scales": [1]}),
        (TypeError, "no scale", {"format": "mxfp4", "scale": 1}),
        (TypeError, "rounding", {"format": "mxfp4", "rounding": "truncate"}),
    ],
)
def test_names_a_bad_argument(kind, words, keywords):
    with pytest.raises(kind, match=words):
        qnpu.quantize(np.zeros(32), **keywords)


@pytest.mark.parametrize("name", ["uint2", "uint4", "uint8"])
def test_reads_matmul_nbits_from_its_packed_arrays(name, random):
    t = qnpu.quantize(random.normal(0, 1, (5, 352)), format=name, engine="onnxruntime-nbits")
    stored = {key: t.arrays[key] for key in ("packed", "scales", "packed_zero_points")}
    np.testing.assert_array_equal(
        qnpu.dequantize(qnpu.Encoded(name, t.engine, **stored)), qnpu.dequantize(t), strict=True
    )


def test_the_command_reads_bfloat16_as_numpy_saves_it(random, tmp_path):
    x = random.normal(0, 1, (2, 64)).astype(ml_dtypes.bfloat16)
    np.save(tmp_path / "x.npy", x)
    options = {"format": "mxfp4", "out": tmp_path / "q.npz"}
    qnpu.report.run_command(["quantize", str(tmp_path / "x.npy")], options, {})
    written = np.load(tmp_path / "q.npz")
    np.testing.assert_array_equal(written["codes"], qnpu.quantize(x, format="mxfp4").codes)
    assert written["input"].tobytes() == x.tobytes()
