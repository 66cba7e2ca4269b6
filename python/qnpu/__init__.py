"""Quantization and layout conversion with the very bytes of the engine you name, and a checker
that finds why a kernel or a model gives others.

>>> t = qnpu.quantize([1.0, -2.0], scale=0.5, zero_point=3, dtype="int8")
>>> t.codes
array([ 5, -1], dtype=int8)
>>> qnpu.dequantize(t)
array([ 1., -2.], dtype=float32)
"""

from qnpu import testing as testing
from qnpu._core import *  # a function for each operator, among others
from qnpu._core import __version__ as __version__
from qnpu.checks import accuracy as accuracy
from qnpu.checks import check as check
from qnpu.checks import compare as compare
from qnpu.model import Model as Model
from qnpu.model import TensorInfo as TensorInfo
from qnpu.model import load as load
from qnpu.recording import record as record
from qnpu.report import Report as Report
from qnpu.report import Row as Row
from qnpu.tensors import Tensors as Tensors
