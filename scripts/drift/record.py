"""Writes a case file of random calls, with one engine's results. It runs in that engine's
environment: record.py ENGINE RUNNER PACKAGE SEED COUNT OUT [OPERATOR...]"""

import importlib
import itertools
import json
import multiprocessing
import sys
import zlib
from importlib.metadata import version
from typing import Any

from calls import Dice, NotInEngine
from operators import OPERATORS
from value_operators import CODES, VALUE_OPERATORS

DRAWS = {op: (draw, CODES) for op, draw in OPERATORS.items()} | VALUE_OPERATORS


def recorded(
    runner: Any, engine: str, seed: int, op: str, dtype: str, number: int
) -> dict[str, Any]:
    # A call depends only on its name and the seed, so any one can be drawn again alone.
    name = f"{op}-{dtype}-{number}"
    dice = Dice([seed, zlib.crc32(name.encode())])
    call = DRAWS[op][0](dice, op, dtype)
    for output, data in zip(call.outputs, runner.run(engine, call, dice), strict=True):
        output.shape, output.data = data.shape, data
    return {
        "name": f"{engine}/{name}-seed{seed}",
        "engine": engine,
        **({"rounding": call.rounding} if call.rounding else {}),
        "op": call.op,
        "attrs": call.attrs,
        "inputs": [tensor.as_json() for tensor in call.inputs],
        "outputs": [tensor.as_json() for tensor in call.outputs],
    }


def main(
    engine: str, module: str, package: str, seed: str, count: str, path: str, *ops: str
) -> None:
    if unknown := set(ops) - set(DRAWS):
        sys.exit(f"no calls are drawn of {', '.join(unknown)}, only of {', '.join(DRAWS)}")
    runner, note = importlib.import_module(module), {"note": f"{package} {version(package)}"}
    calls = [
        call
        for op in ops or DRAWS
        for call in itertools.product([op], DRAWS[op][1], range(int(count)))
    ]
    processes = multiprocessing.get_context("fork")
    started = processes.Value("i", 0)

    def record_the_rest() -> None:
        for call in calls[started.value :]:
            started.value += 1
            try:
                case = recorded(runner, engine, int(seed), *call)
                print(json.dumps(case | note, separators=(",", ":")), file=cases, flush=True)
            except NotInEngine:
                pass
            except runner.REFUSALS as refusal:
                print("refused:", *call, refusal, flush=True)

    # Some engines refuse a call by aborting. A new process then goes on with the next.
    with open(path, "w") as cases:
        while started.value < len(calls):
            process = processes.Process(target=record_the_rest)
            process.start()
            process.join()
            if process.exitcode == 1:
                sys.exit(1)
            if process.exitcode:
                print("aborted:", *calls[started.value - 1], flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
