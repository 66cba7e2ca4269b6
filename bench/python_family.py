"""The family `python` of ./dev bench: the package beside NumPy and PyTorch, and beside the same work
in C++, on one thread."""

import argparse
import importlib.util
import json
import statistics
import subprocess
import sys
import tempfile
import timeit
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import qnpu

SMALL, LARGE = 64, 1 << 20
IMAGES = {4096: (1, 16, 16, 16), 150528: (1, 3, 224, 224), 200704: (1, 64, 56, 56)}
IMAGES[LARGE] = (1, 64, 128, 128)

# Statements are timed as text, so that no call of a lambda is counted with them. NumPy's are the
# shortest that give codes of the right type, and make no claim to an engine's bytes.
ROUNDED = "np.clip(np.rint({}) + 3, -128, 127).astype(np.int8)"
REAL_A, REAL_B = "(a8 - three) * step", "(b8 - three) * step"
TO_OUTPUT = "scale=0.07, zero_point=3"
ELEMENTWISE = {
    "requantize": (f"qnpu.requantize(a, {TO_OUTPUT})", ROUNDED.format("(a8 - three) * step")),
    "add": (f"qnpu.add(a, b, {TO_OUTPUT})", ROUNDED.format(f"{REAL_A} + {REAL_B}")),
    "mul": (f"qnpu.mul(a, b, {TO_OUTPUT})", ROUNDED.format(f"{REAL_A} * (b8 - three)")),
    "relu": ("qnpu.relu(a, scale=0.05, zero_point=3)", "np.maximum(a8, 3)"),
    "leaky_relu": (
        f"qnpu.leaky_relu(a, alpha=0.2, {TO_OUTPUT})",
        ROUNDED.format("np.where(a8 < 3, step, three) * (a8 - three)"),
    ),
    "tanh": ("qnpu.tanh(a, scale=1 / 128)", ROUNDED.format(f"np.tanh({REAL_A}) * 128")),
}
CONVERSIONS = {
    "quantize": (
        "qnpu.quantize(x, scale=0.05, zero_point=3, dtype='int8')",
        ROUNDED.format("x / step"),
        "torch.quantize_per_tensor(torch_x, 0.05, 3, torch.qint8)",
    ),
    "dequantize": ("qnpu.dequantize(a)", REAL_A, "torch_a.dequantize()"),
    "NCHW to NHWC int8": (
        "qnpu.convert(a8, 'NCHW', 'NHWC')",
        "np.ascontiguousarray(a8.transpose(0, 2, 3, 1))",
        "torch_a8.contiguous(memory_format=torch.channels_last)",
    ),
    "NCHW to NHWC float32": (
        "qnpu.convert(x, 'NCHW', 'NHWC')",
        "np.ascontiguousarray(x.transpose(0, 2, 3, 1))",
        "torch_x.contiguous(memory_format=torch.channels_last)",
    ),
}


@dataclass
class Row:
    group: str
    name: str
    statement: str
    names: dict[str, Any]
    peers: dict[str, str] = field(default_factory=dict)
    # The arguments of `qnpu run` for the same work.
    native: list[Any] = field(default_factory=list)


def operands(shape: tuple[int, ...]) -> dict[str, Any]:
    x, y = np.random.default_rng(1).normal(0, 2, (2, *shape)).astype(np.float32)
    a, b = qnpu.quantize(x, 0.05, 3), qnpu.quantize(y, 0.05, 3)
    names = {"np": np, "qnpu": qnpu, "x": x, "a": a, "b": b, "a8": a.codes, "b8": b.codes}
    names |= {"three": np.float32(3), "step": np.float32(0.05)}
    if importlib.util.find_spec("torch"):
        import torch

        warnings.filterwarnings("ignore", ".*quantize_per_tensor")
        torch.set_num_threads(1)
        names |= {
            "torch": torch,
            "torch_x": torch.from_numpy(x),
            "torch_a8": torch.from_numpy(a.codes),
        }
        names["torch_a"] = torch.quantize_per_tensor(names["torch_x"], 0.05, 3, torch.qint8)
    return names


def case_file(folder: Path, op: str, inputs: list[Any], output: Any, **attrs: Any) -> Path:
    def described(tensor: Any) -> dict[str, Any]:
        fields = {key: getattr(tensor, key, None) for key in ("scale", "zero_point", "shape")}
        return fields | {"dtype": str(tensor.dtype)}

    case: dict[str, Any] = {"op": op, "attrs": attrs, "inputs": [], "outputs": [described(output)]}
    for index, tensor in enumerate(inputs):
        np.save(folder / f"{op}{index}.npy", np.asarray(tensor))
        case["inputs"].append(described(tensor) | {"file": f"{op}{index}.npy"})
    (folder / f"{op}.json").write_text(json.dumps(case))
    return folder / f"{op}.json"


def all_rows(models: Path | None, folder: Path) -> Iterator[Row]:
    names = operands((SMALL,))
    for name, (own, numpy, *_) in ({**CONVERSIONS, **ELEMENTWISE}).items():
        if "NCHW" not in name:
            yield Row("small calls", f"{name} {SMALL}", own, names, {"numpy": numpy})
    for shape in IMAGES.values():
        names = operands(shape)
        for name, (own, numpy, torch) in CONVERSIONS.items():
            peers = {"numpy": numpy} | ({"pytorch": torch} if "torch" in names else {})
            yield Row("conversions", f"{name} {'x'.join(map(str, shape))}", own, names, peers)

    x, a, b = names["x"], names["a"], names["b"]
    for op, inputs, statement, attrs in [
        ("quantize", [x], CONVERSIONS["quantize"][0], {}),
        ("dequantize", [a], CONVERSIONS["dequantize"][0], {}),
        ("add", [a, b], ELEMENTWISE["add"][0], {}),
        ("transpose", [a.codes], CONVERSIONS["NCHW to NHWC int8"][0], {"perm": [0, 2, 3, 1]}),
    ]:
        result = eval(statement, names)
        with_out = statement[:-1] + ", out=out)", names | {"out": np.asarray(result)}
        native: list[Any] = [case_file(folder, op, inputs, result, **attrs)]
        yield Row("beside C++", f"{op} 1Mi, with out", *with_out, native=native)
    for path in sorted(models.glob("*/model.tflite")) if models else []:
        model, file = qnpu.load(path), path.with_name("input.npy")
        names = {"model": model, "x": np.load(file), "out": model(np.load(file))}
        native = [path, "--input", file]
        yield Row(
            "beside C++",
            f"{path.parent.name}, with out",
            "model.run(x, out=out)",
            names,
            native=native,
        )


def measured(row: Row, tool: Path, passes: int) -> dict[str, Any]:
    """Each time is the least of passes of about 5 ms, which the contenders take in turns. Beside
    C++ it is the best single call, as `qnpu run` gives it."""
    statements = {"qnpu": row.statement, **row.peers}
    timers = {name: timeit.Timer(text, globals=row.names) for name, text in statements.items()}
    counts = {name: 1 + int(0.005 / min(timer.repeat(3, 1))) for name, timer in timers.items()}
    times: dict[str, float] = {}
    for _ in range(passes):
        seconds = {
            name: timer.timeit(counts[name]) / counts[name] for name, timer in timers.items()
        }
        if row.native:
            repeats = 4 * counts["qnpu"]
            seconds["qnpu"] = min(timers["qnpu"].repeat(repeats, 1))
            command: list[Any] = [tool, "run", *row.native, "--json", "--repeat", str(repeats)]
            lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
            seconds["C++"] = json.loads(lines[-1])["best_us"] / 1e6
        times = {name: min(1e6 * took, times.get(name, np.inf)) for name, took in seconds.items()}
    peers = sorted((times[name], name) for name in row.peers)
    peer_us, peer = peers[0] if peers else (None, None)
    unmeasured = ("exact_peer", "exact_peer_us", "plan_us", "one_call_us", "threaded_us")
    return {
        "family": "python",
        "workload": row.name,
        "isa": qnpu.isa,
        "qnpu_us": times["qnpu"],
        "peer": peer,
        "peer_us": peer_us,
        "limit_us": times.get("C++"),
        "core": True,
        **dict.fromkeys(unmeasured),
        "peers": [{"name": name, "us": us} for us, name in peers],
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", help="only rows whose name holds one of these")
    parser.add_argument(
        "--tool", type=Path, required=True, help="the qnpu command, as built for C++"
    )
    parser.add_argument(
        "--models", type=Path, help="a folder of NAME/model.tflite and NAME/input.npy"
    )
    parser.add_argument("--json", type=Path, help="replace this family's rows in this file")
    parser.add_argument("--passes", type=int, default=9)
    given = parser.parse_intermixed_args()

    print(
        "\n| python (µs) | qnpu | the fastest peer, or C++ | speed-up |\n| --- | --- | --- | --- |"
    )
    results = []
    ratios: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for row in all_rows(given.models, Path(folder)):
            if given.filters and not any(text in row.name for text in given.filters):
                continue
            results.append(result := measured(row, given.tool, given.passes))
            own, other = result["qnpu_us"], result["peer_us"] or result["limit_us"]
            ratios.setdefault(row.group, []).append(other / own)
            rival = f"{result['peer'] or 'C++'} {other:.4g}"
            print(f"| {row.name} | {own:.4g} | {rival} | {other / own:.2f}x |", flush=True)
    print()
    for group, values in ratios.items():
        mean = statistics.geometric_mean(values)
        print(f"python, {group}: {mean:.2f}x as a geometric mean, at least {min(values):.2f}x.")
    if given.json:
        rows = json.loads(given.json.read_text()) if given.json.exists() else []
        rows = [row for row in rows if row["family"] != "python"] + results
        given.json.write_text(json.dumps(rows, indent=1) + "\n")
    return 0 if results else 2


if __name__ == "__main__":
    sys.exit(main())
