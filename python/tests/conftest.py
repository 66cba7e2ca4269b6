from pathlib import Path

import numpy as np
import pytest

import qnpu

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests/data"


@pytest.fixture
def random():
    return np.random.default_rng(19)


@pytest.fixture
def tflite():
    """A model's path, and an input for it."""
    path = DATA / "models/convolutions.tflite"
    info = qnpu.load(path).inputs[0]
    return path, np.random.default_rng(3).normal(0, 1, info.shape).astype(info.dtype)
