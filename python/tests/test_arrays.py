"""How arrays come in and go out."""

import gc
import multiprocessing
import pickle
import subprocess
import sys
import threading

import ml_dtypes
import numpy as np
import pytest

import qnpu


class Foreign:
    """Another library's array, which has only DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def misaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


VIEWS = [
    lambda x: x.T,
    lambda x: x[::-1, ::2],
    lambda x: x[:0],
    lambda x: x[1, 2, 3],
    lambda x: np.broadcast_to(x[0], x.shape),
    lambda x: x.astype(">f4"),
    lambda x: x.astype(np.float64),
    lambda x: x.tolist(),
    misaligned,
]


@pytest.mark.parametrize("view", VIEWS)
def test_reads_any_view(view, random):
    x = view(random.normal(0, 30, (5, 6, 37)).astype(np.float32))
    t = qnpu.quantize(x, 0.5, 3, "uint8", engine="onnxruntime")
    expected = (np.rint(np.float32(x) * 2) + 3).clip(0, 255)
    np.testing.assert_array_equal(t.codes, expected.astype(np.uint8), strict=True)
    np.testing.assert_array_equal(qnpu.dequantize(t), (expected - 3) / 2)


def test_shares_memory_through_dlpack():
    codes, reals = np.int8([[1, 2], [3, 4]]), np.zeros((2, 2), np.float32)
    t = qnpu.Tensor(Foreign(codes.T), 0.5)
    assert np.shares_memory(t.codes, codes) and np.shares_memory(np.from_dlpack(t), codes)
    out = Foreign(reals)
    assert qnpu.dequantize(t, out=out) is out
    assert reals.tolist() == [[0.5, 1.5], [1, 2]]
    del codes
    gc.collect()
    assert np.asarray(t).tolist() == [[1, 3], [2, 4]]


def test_takes_pytorch_tensors():
    torch = pytest.importorskip("torch")
    x = torch.tensor([1.0, -2.5], dtype=torch.bfloat16)
    assert torch.from_dlpack(qnpu.quantize(x, 0.5, dtype=torch.int8)).tolist() == [2, -5]
    with pytest.raises(TypeError, match="host's memory"):
        qnpu.quantize(x.to("meta"), 0.5)


def test_reads_a_pytorch_tensor_that_is_negated_by_a_flag():
    torch = pytest.importorskip("torch")
    negated = torch.tensor([1 + 2j, 3 - 4j]).conj().imag
    assert qnpu.quantize(negated, 1.0).codes.tolist() == [-2, 4]
    with pytest.raises(ValueError, match="writable"):
        qnpu.dequantize(np.int8([1, 2]), scale=1.0, out=negated)


def test_takes_reals_as_people_write_them(random):
    assert qnpu.quantize([1, 2], 0.5).codes.tolist() == [2, 4]
    assert qnpu.dequantize(qnpu.quantize([1, 2], format="float16")).tolist() == [1, 2]
    x = random.normal(0, 1, (1, 3, 4, 5))
    moved = qnpu.convert(x, "NCHW", "NHWC", dtype="int8", scale=0.05)
    np.testing.assert_array_equal(moved, qnpu.quantize(x.transpose(0, 2, 3, 1), 0.05))


def test_dequantizes_plain_codes_by_its_keywords():
    codes = np.int8([[1, 2], [3, 4]])
    reals = qnpu.dequantize(codes, scale=[1, 0.5], zero_point=[0, 2], axis=0)
    assert reals.tolist() == [[1, 2], [0.5, 1]]
    with pytest.raises(TypeError, match="leave out"):
        qnpu.dequantize(qnpu.Tensor(codes, 0.5), scale=0.5)


def test_refuses_the_scales_of_blocks_transposed():
    x, scales = np.ones((8, 32)), np.ones((8, 2))
    assert qnpu.quantize(x, scales, block=16).scale.shape == (8, 2)
    with pytest.raises(ValueError, match="must be 8x2"):
        qnpu.quantize(x, scales.T, block=16)


def test_writes_only_the_elements_of_out():
    whole = np.full((2, 6), 99, np.int16)
    t = qnpu.quantize(np.ones((2, 3)), scale=0.25, out=whole[:, ::2])
    assert whole.tolist() == [[4, 99] * 3] * 2
    assert np.shares_memory(t.codes, whole) and t.scale == 0.25
    assert qnpu.add(t, t, out=t) is t
    assert whole.tolist() == [[8, 99] * 3] * 2


def test_strided_outputs_may_interleave_but_not_overlap():
    x = np.arange(8, dtype=np.int8)
    y = np.zeros(12, np.int8)
    for other in (y[2:10:2], y[5:9]):
        with pytest.raises(ValueError, match="outputs 0 and 1 overlap"):
            qnpu.split(x, axis=0, sections=2, out=[y[0:8:2], other])
    assert not y.any()
    qnpu.split(x, axis=0, sections=2, out=[y[0:8:2], y[1:8:2]])
    assert y[:8].tolist() == [0, 4, 1, 5, 2, 6, 3, 7]


def test_scales_follow_an_axis_or_blocks():
    x = np.full((2, 4), 4, np.float32)
    t = qnpu.quantize(x, [1, 2], [0, 10], axis=0)
    assert t.codes.tolist() == [[4] * 4, [12] * 4]
    t = qnpu.quantize(x, [[1, 2], [4, 0.5]], dtype="int4", block=2)
    assert t.codes.dtype == ml_dtypes.int4
    assert t.codes.tolist() == [[4, 4, 2, 2], [1, 1, 7, 7]]
    copy = pickle.loads(pickle.dumps(t))
    assert (copy.scale.tolist(), copy.block) == ([[1, 2], [4, 0.5]], 2)
    assert qnpu.dequantize(copy).tolist() == [[4] * 4, [4, 4, 3.5, 3.5]]


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2", "float6_e2m3fn", "float4_e2m1fn"])
def test_small_floats_are_those_of_ml_dtypes(name, random):
    dtype = getattr(ml_dtypes, name)
    x = random.uniform(-3, 3, 101).astype(np.float32)
    t = qnpu.quantize(x, 0.5, dtype=dtype)
    assert t.codes.dtype == dtype and t.codes.tobytes() == (x * 2).astype(dtype).tobytes()
    patterns = qnpu.Tensor(t.codes.view(np.uint8), 0.5, dtype=name)
    np.testing.assert_array_equal(qnpu.dequantize(patterns), t.codes.astype(np.float32) / 2)


def test_converts_layouts(random):
    x = random.normal(0, 9, (2, 5, 3, 4)).astype(np.float32)
    np.testing.assert_array_equal(qnpu.convert(x, "NCHW", "NHWC"), x.transpose(0, 2, 3, 1))
    t = qnpu.convert(x, "NCHW", "NHWC", dtype="int8", scale=np.arange(1, 6) / 8)
    expected = qnpu.quantize(x, np.arange(1, 6) / 8, axis=1)
    np.testing.assert_array_equal(t.codes, expected.codes.transpose(0, 2, 3, 1))
    assert (t.axis, t.layout) == (3, "NHWC")
    back = qnpu.convert(t, "NHWC", "NCHW", dtype=np.float32)
    np.testing.assert_array_equal(back, qnpu.dequantize(expected))

    blocked = qnpu.convert(x, "NCHW", "NC4HW4", fill=7)
    padded = np.pad(x, [(0, 0), (0, 3), (0, 0), (0, 0)], constant_values=7)
    np.testing.assert_array_equal(blocked, padded.reshape(2, 2, 4, 3, 4).transpose(0, 1, 3, 4, 2))
    np.testing.assert_array_equal(qnpu.convert(blocked.ravel(), "NC4HW4", "NCHW", shape=x.shape), x)


X = np.zeros((2, 3), np.float32)
T = qnpu.Tensor(np.zeros((1, 2, 3, 4), np.int8), 0.5)
READ_ONLY = np.broadcast_to(np.int8(0), (2, 3))
ENDLESS = []
ENDLESS.append(ENDLESS)
REFUSALS = [
    (ValueError, "scale", lambda: qnpu.quantize(X)),
    (ValueError, "scale", lambda: qnpu.quantize(X, 0)),
    (ValueError, "scale", lambda: qnpu.quantize(X, float("nan"))),
    (ValueError, "zero point", lambda: qnpu.quantize(X, 1, 300)),
    (ValueError, "within int", lambda: qnpu.quantize(X, 1, 2**70)),
    (TypeError, "whole number", lambda: qnpu.quantize(X, 1, 0.5)),
    (TypeError, "numbers", lambda: qnpu.quantize(X, "half")),
    (TypeError, "numbers", lambda: qnpu.quantize(["a"], 1)),
    (TypeError, "numbers", lambda: qnpu.quantize(X + 1j, 1)),
    (TypeError, "cannot be left out", lambda: qnpu.quantize(None, 1)),
    (TypeError, "given twice", lambda: qnpu.quantize(X, 1, scale=1)),
    (TypeError, "unknown keyword", lambda: qnpu.quantize(X, scales=1)),
    (ValueError, "needs axis", lambda: qnpu.quantize(X, [1, 2])),
    (ValueError, "2 scales", lambda: qnpu.quantize(X, [1, 2], axis=1)),
    (ValueError, "axis", lambda: qnpu.quantize(X, [1, 2], axis=9)),
    (ValueError, "the engines are", lambda: qnpu.quantize(X, 1, engine="tf")),
    (ValueError, "the types are", lambda: qnpu.quantize(X, 1, dtype="int7")),
    (ValueError, "threads", lambda: qnpu.quantize(X, 1, threads=0)),
    (ValueError, "7 axes", lambda: qnpu.quantize(np.zeros([1] * 7), 1)),
    (ValueError, "writable", lambda: qnpu.quantize(X, 1, out=READ_ONLY)),
    (ValueError, "must have rank", lambda: qnpu.quantize(X, 1, out=np.zeros(5, np.int8))),
    (TypeError, "out must be an array", lambda: qnpu.quantize(X, 1, out=[0])),
    (TypeError, "out is int8", lambda: qnpu.quantize(X, 1, dtype="uint8", out=READ_ONLY.copy())),
    (TypeError, "of its own", lambda: qnpu.relu(T, scale=1, out=T)),
    (ValueError, "no value of int8", lambda: qnpu.Tensor([128], 1, dtype="int8")),
    (ValueError, "no value of int4", lambda: qnpu.Tensor(np.int8([8]), 1, dtype="int4")),
    (ValueError, "is missing", lambda: qnpu.max_pool2d(T)),
    (ValueError, "nested", lambda: qnpu.max_pool2d(T, window=ENDLESS)),
    (ValueError, "no arithmetic", lambda: qnpu.hard_swish(T, scale=1, engine="cmsis-nn")),
    (ValueError, "the named layouts are", lambda: qnpu.convert(X, "HW", "WH")),
    (ValueError, "axes|rank", lambda: qnpu.convert(X, "NCHW", "NHWC")),
    (ValueError, "overlap", lambda: qnpu.convert(T.codes, "NHWC", "NHWC", out=T.codes)),
    (ValueError, "elements", lambda: qnpu.convert(X, "NC4HW4", "NHWC", shape=(9, 9, 9, 9))),
    (ValueError, "the choices are", lambda: qnpu.quantize_multiplier(0.5, "q99")),
    (ValueError, "unknown operator", lambda: qnpu.check(T, "convolve", T)),
]


@pytest.mark.parametrize(("kind", "words", "call"), REFUSALS)
def test_names_a_bad_argument(kind, words, call):
    with pytest.raises(kind, match=words):
        call()


def test_leaks_no_reference():
    x, out = np.zeros(8, np.float32), np.zeros(8, np.int8)
    before = [sys.getrefcount(held) for held in (x, out, x.dtype)]
    for _ in range(50):
        qnpu.dequantize(qnpu.quantize(Foreign(x), 1, out=out))
    assert [sys.getrefcount(held) for held in (x, out, x.dtype)] == before


def same_on_threads(x, expected):
    assert np.array_equal(qnpu.quantize(x, 0.02, threads=3).codes, expected)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_give_the_same_bytes_also_after_a_fork(random):
    x = random.normal(0, 1, 1 << 19).astype(np.float32)
    arguments = x, qnpu.quantize(x, 0.02).codes
    same_on_threads(*arguments)
    child = multiprocessing.get_context("fork").Process(target=same_on_threads, args=arguments)
    child.start()
    child.join(30)
    assert child.exitcode == 0


def test_a_program_may_end_while_a_daemon_thread_computes():
    program = """
import threading, time, numpy, qnpu
x = numpy.ones(1 << 20, "float32")
def forever():
    while True:
        qnpu.quantize(x, 0.5)
threading.Thread(target=forever, daemon=True).start()
time.sleep(0.05)
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_a_long_call_releases_the_gil():
    x, interval = np.zeros(1 << 22, np.float32), sys.getswitchinterval()
    gate, has_run = threading.Event(), []
    other = threading.Thread(target=lambda: has_run.append(gate.wait()))
    sys.setswitchinterval(1000)  # so the other thread runs only if the call lets it
    try:
        other.start()
        gate.set()
        assert any(qnpu.quantize(x, 1) is not None and has_run for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.parametrize("engine", qnpu.engines)
@pytest.mark.parametrize("axis", [None, 1])
def test_a_fused_conversion_gives_the_operators_bytes_or_refuses(engine, axis, random):
    scale = np.float32(0.03) if axis is None else np.float32([0.03] * 4 + [0.06])
    ties = (random.integers(-99, 99, (1, 5, 7, 9)) + np.float32(0.5)) * 0.03
    t = qnpu.quantize(ties, scale, 3, axis=axis, engine=engine)
    described = {"dtype": "int8", "scale": scale, "zero_point": 3}
    for source, keywords, expected in [
        (np.float32(ties), described, t.codes),
        (t, {"dtype": "float32"}, qnpu.dequantize(t, engine=engine)),
    ]:
        try:
            fused = qnpu.convert(source, "NCHW", "NCHW", engine=engine, **keywords)
        except ValueError as refusal:
            assert "own formula" in str(refusal) and engine.startswith(("litert-", "tflite-micro"))
        else:
            np.testing.assert_array_equal(np.asarray(fused), expected)
