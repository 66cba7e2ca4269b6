"""The examples in the docstrings, the manual and examples/ run as they stand."""

import ast
import doctest
import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT

import qnpu

PUBLIC = {name: getattr(qnpu, name) for name in dir(qnpu) if not name.startswith("_")}
PUBLIC = {name: value for name, value in PUBLIC.items() if callable(value)}
PUBLIC |= {name: getattr(qnpu.Model, name) for name in ("__call__", "reset", "run")}
PUBLIC |= {f"Model.{name}": getattr(qnpu.Model, name) for name in ("check", "accuracy")}
PUBLIC |= {"qnpu": qnpu, "assert_output_of": qnpu.testing.assert_output_of}


@pytest.fixture
def names(tflite, tmp_path, monkeypatch):
    """Moves to a folder with a model.tflite, and gives the names that the examples assume."""
    shutil.copy(tflite[0], tmp_path / "model.tflite")
    monkeypatch.chdir(tmp_path)
    return {"qnpu": qnpu, "np": np, "x": tflite[1]}


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring(name, names):
    examples = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, 0)
    assert examples.examples
    assert doctest.DocTestRunner().run(examples).failed == 0


def test_the_manual(names):
    np.save("input.npy", names["x"])
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/python.md").read_text())
    assert blocks
    for block in blocks:
        exec(block, names)  # noqa: S102


def test_the_worked_example(capsys, tmp_path):
    main = runpy.run_path(str(ROOT / "examples/diagnose_model.py"))["main"]
    assert main(["--html", str(tmp_path / "report.html")]) == 0
    assert "rounds by truncate" in capsys.readouterr().out


def test_the_stub_has_every_operator():
    stub = ast.parse(Path(qnpu._core.__file__).with_name("_core.pyi").read_text())
    compile(stub, "_core.pyi", "exec")  # which refuses a parameter that is named twice
    functions = {node.name.rstrip("_") for node in stub.body if isinstance(node, ast.FunctionDef)}
    assert functions >= set(qnpu.operators)
