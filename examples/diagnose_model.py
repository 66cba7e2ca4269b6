"""From a recording to a diagnosis. It needs `pip install 'qnpu[litert]'`.

There is no NPU here, so a stand-in gives the dumps: it is right but for one layer, which truncates
where it should round. With a real device, `dumps` is the folder that its tools wrote.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import qnpu

SMALL_MODEL = Path(__file__).parents[1] / "tests/data/models/convolutions.tflite"


def faulty_device(model: qnpu.Model, x: np.ndarray, right: qnpu.Tensors) -> dict:
    """The recording, up to the first layer that truncation changes."""
    dumps = {}
    for tensor, truncated in model.run(x, rounding="truncate").items():
        dumps[tensor] = truncated
        if np.mean(truncated != right[tensor]) > 0.1:
            break
    return dumps


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=SMALL_MODEL, help="a model with one input")
    parser.add_argument("--html", help="write the report, with its heat maps, to this file")
    given = parser.parse_args(arguments)

    model = qnpu.load(given.model)
    port = model.inputs[0]
    noise = np.random.default_rng(0).normal(0, 40 * (port.scale or 0.025), port.shape)
    x = qnpu.quantize(noise, port.scale, port.zero_point, port.dtype).codes if port.scale else noise

    # 1. Record what the runtime computes. It passes, so any later mismatch is the device's.
    recorded = qnpu.record(given.model, x)
    baseline = model.check(x, dumps=recorded)
    print(f"The runtime's {len(recorded)} tensors pass: {baseline.passed}\n")

    # 2. Check the device's dumps, and show each step of the first element that differs.
    dumps = faulty_device(model, x, recorded)
    report = model.check(x, dumps=dumps, explain="first", html=given.html)
    print(report)

    # 3. The report is data too.
    if not baseline.passed or report.first_bad is None:
        return 1
    bad = report.first_bad
    print(f"\nLook at tensor {bad.tensor} ({bad.op}): {', '.join(bad.causes)}")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
