"""Loading, running, recording and checking whole models."""

import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import DATA, ROOT

import qnpu


def assert_same(tensors, others):
    assert list(tensors) == list(others)
    for key, array in tensors.items():
        np.testing.assert_array_equal(array, others[key], strict=True)


def test_runs_as_litert_does(tflite):
    path, x = tflite
    model, recorded = qnpu.load(path, engine="litert"), qnpu.record(path, x)
    tensors = model.run(x)
    assert_same(tensors, recorded)
    name = model.outputs[0].name
    assert tensors[name] is tensors[model.outputs[0].index]
    out = np.zeros_like(recorded[name])
    assert model.run({model.inputs[0].name: x}, out=out, threads=2)[name] is out
    np.testing.assert_array_equal(out, recorded[name])
    assert_same(qnpu.load(path.read_bytes()).run(x, engine="litert"), recorded)


def test_results_outlive_later_runs_and_the_model(tflite):
    path, x = tflite
    model = qnpu.load(path)
    inputs = [np.roll(x, shift) for shift in range(24)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.run, inputs))
    del model
    for given, tensors in zip(inputs, results):
        assert_same(tensors, qnpu.load(path).run(given))


def test_a_model_goes_to_another_process_with_its_settings(tflite):
    path, x = tflite
    engine = {"name": "mine", "base": "tflite", "rounding": "truncate"}
    for source in path, bytearray(path.read_bytes()):
        model = qnpu.load(source, engine=engine)
        assert_same(pickle.loads(pickle.dumps(model)).run(x), model.run(x))


@pytest.mark.parametrize(("key", "expected"), [("half", 4), ("less", 5)])
def test_records_runs_and_checks_a_signature(key, expected):
    path = DATA / f"sequence/signatures.tflite:{key}"
    model = qnpu.load(path)
    x = np.full(model.inputs[0].shape, 8, np.float32)
    dumps = qnpu.record(path, x)
    assert np.all(dumps[model.outputs[0].index] == expected)
    assert_same(model.run(x), dumps)
    assert model.check(x, dumps=dumps).passed
    with pytest.raises(ValueError, match="no signature"):
        qnpu.record(f"{path}x", x)


def test_runs_what_needs_no_unsupported_operator():
    model = qnpu.load(DATA / "models/convolutions.tflite")
    x = np.ones(model.inputs[0].shape, np.float32)
    lacking = {"rules": [{"op": "conv2d", "form": "integer"}]}
    with pytest.warns(UserWarning, match="is not supported"):
        part = model.run(x, engine=lacking)
    whole = model.run(x, engine="tflite")
    assert 0 < len(part) < len(whole)
    assert all(np.array_equal(array, whole[key]) for key, array in part.items())
    with pytest.raises(ValueError, match="is not supported"):
        model(x, engine=lacking)


def test_an_input_settles_an_open_batch(random):
    path = DATA / "models/open_batch.tflite"
    model = qnpu.load(path, engine="litert")
    for batch in 3, 1, 2:
        x = random.uniform(-99, 99, (batch, *model.inputs[0].shape[1:])).astype(
            model.inputs[0].dtype
        )
        assert_same(model.run(x), qnpu.record(path, x))


@pytest.mark.parametrize("kernels", ["reference", "optimized", "default"])
def test_recordings_pass_with_their_engine(tflite, kernels):
    path, x = tflite
    engine = None if kernels == "reference" else f"litert-{kernels}"
    report = qnpu.load(path).check(x, dumps=qnpu.record(path, x, kernels=kernels), engine=engine)
    assert report.passed and report.first_bad is None, report


def test_finds_a_planted_fault_in_dumps_of_any_form(tflite, tmp_path):
    path, x = tflite
    model, dumps = qnpu.load(path), qnpu.record(path, x)
    truncated = model.run(x, rounding="truncate")
    bad = next(key for key, array in dumps.items() if np.any(array != truncated[key]))
    dumps = {key: truncated[key] for key in dumps}
    np.savez(tmp_path / "dumps.npz", **{str(key): array for key, array in dumps.items()})
    (tmp_path / "folder").mkdir()
    for key, array in dumps.items():
        np.save(tmp_path / "folder" / str(key), array)
    named = {model.tensors[key].name: np.asfortranarray(array) for key, array in dumps.items()}
    for form in dumps, named, tmp_path / "dumps.npz", str(tmp_path / "folder"):
        report = model.check(x, dumps=form)
        assert not report.passed and not report
        assert (report.first_bad.tensor, report.first_bad.causes) == (bad, ["rounding"])
    assert "truncate" in str(report) and "truncate" in report._repr_html_()
    assert [row["tensor"] for row in report.rows] == list(dumps)


def test_checks_against_an_engine_of_ones_own(tflite):
    path, x = tflite
    model = qnpu.load(path, engine={"name": "mine", "base": "tflite", "rounding": "truncate"})
    dumps = model.run(x)
    assert model.check(x, dumps=dumps).rows[0].engine == "mine"
    assert model.check(x, dumps=dumps) and not model.check(x, dumps=dumps, engine="tflite")


def test_refuses_what_it_cannot_check_or_run(tflite, tmp_path):
    path, x = tflite
    model = qnpu.load(shutil.copy(path, tmp_path))
    dumps = model.run(x)
    first = next(iter(dumps))
    memory = np.zeros(max(dump.nbytes for dump in dumps.values()), np.uint8)
    shared = {key: np.ndarray(dump.shape, dump.dtype, memory) for key, dump in dumps.items()}
    for words, call in [
        ("overlap", lambda: model.run(x, out=shared)),
        ("shape", lambda: model.run(x[:, 1:])),
        ("out is", lambda: model.run(x, out=np.zeros(3))),
        ("not the index", lambda: model.run(x, out={"none": None})),
        ("empty", lambda: model.check(x, dumps={})),
        ("shape", lambda: model.check(x, dumps={**dumps, first: dumps[first].ravel()[1:]})),
        ("pairs with no", lambda: model.check(x, dumps={"typo": x, "other": x})),
        ("not expected", lambda: model.check(x, dumps=dumps, tolerence=1)),
        ("no model", lambda: qnpu.load(ROOT / "LICENSE")),
        ("neither", lambda: qnpu.record(ROOT / "LICENSE", x)),
        ("has the shape", lambda: qnpu.record(path, x.ravel())),
        ("unknown kernels", lambda: qnpu.record(path, x, kernels="fast")),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
    with pytest.raises(TypeError, match="2 arrays"):
        model.run(x, x)
    with pytest.raises(FileNotFoundError):
        qnpu.load(tmp_path / "missing.tflite")
    os.utime(tmp_path / path.name, (0, 0))
    with pytest.raises(ValueError, match="has changed"):
        model.check(x, dumps=dumps)


def command(*words):
    return subprocess.run(
        [sys.executable, "-m", "qnpu", *words], capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize("name", ["dumps", "dumps.npz"])
def test_the_command_records_and_checks(tflite, tmp_path, name):
    path, x = tflite
    np.save(tmp_path / "x.npy", x)
    common = path, "--input", tmp_path / "x.npy"
    assert command("record", *common, "--out", tmp_path / name).returncode == 0
    assert command("check", *common, "--dumps", tmp_path / name).returncode == 0
    again = command("record", *common, "--out", tmp_path / name)
    assert again.returncode == 2 and "--force" in again.stderr


def test_the_command_lists_record_and_has_the_version():
    assert "record" in command("--help").stdout
    assert command("--version").stdout.strip() == qnpu.__version__
