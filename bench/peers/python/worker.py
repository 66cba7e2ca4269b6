"""Answers the C++ harness, one JSON object a line: prepares the Python peers and times them."""

import functools
import itertools
import json
import os
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime_peer
import tflite_peer
from models import Model
from workload import EMPTY_CALL, Array, Runner, Workload

Message = dict[str, Any]


@dataclass
class Contender:
    name: str
    seconds_per_call: Callable[[int], float]
    agreement: tuple[float, float] | None = None  # the share that differs, the largest difference
    overhead: int | None = None  # the index of the contender that times an empty call


def compare(actual: Array, expected: Array) -> tuple[float, float]:
    differs = actual.ravel() != expected.ravel()
    differences = actual.ravel()[differs].astype(np.float64) - expected.ravel()[differs]
    return float(differences.size / differs.size), float(np.abs(differences).max(initial=0))


def mean_time(runner: Runner, calls: int) -> float:
    run = runner.run
    if calls > 1:
        run()  # brings its data back into the cache
    start = time.perf_counter()
    for _ in itertools.repeat(None, calls):
        run()
    return (time.perf_counter() - start) / calls


def runners(peer: str, workload: Workload) -> list[Runner]:
    make = onnxruntime_peer.runners if peer == "onnxruntime" else tflite_peer.runners
    return make(peer, workload)


@functools.cache
def empty_call(peer: str) -> Contender:
    return Contender("overhead", functools.partial(mean_time, runners(peer, EMPTY_CALL)[0]))


def enter_workload(request: Message) -> list[Contender]:
    workload = Workload.load(request["workload"])
    contenders: list[Contender] = []
    for peer in request["peers"]:
        overhead = len(contenders)
        if ready := runners(peer, workload):
            contenders.append(empty_call(peer))
        for runner in ready:
            timer = functools.partial(mean_time, runner)
            agreement = compare(runner.output(), runner.expected)
            contenders.append(Contender(peer, timer, agreement, overhead))
    return contenders


def enter_model(request: Message, model: Model) -> list[Contender]:
    """The qnpu command reports its best single run, so the peers are timed the same way."""
    fewest_runs = 5

    def time_qnpu(arguments: list[str], calls: int) -> float:
        report = model.run_qnpu("--repeat", str(max(calls, fewest_runs)), *arguments)
        return float(report["best_us"]) / 1e6

    def time_peer(runner: Runner, calls: int) -> float:
        return min(timeit.repeat(runner.run, number=1, repeat=max(calls, fewest_runs)))

    def joined(tensors: dict[int, Array]) -> Array:
        return np.concatenate([tensor.ravel() for tensor in tensors.values()])

    contenders = []
    reference = model.qnpu_tensors("--isa", "reference")
    for threads in sorted({1, request["threads"]}):
        arguments = ["--isa", request["isa"], "--threads", str(threads)]
        agreement = compare(joined(model.qnpu_tensors(*arguments)), joined(reference))
        name = "qnpu" if threads == 1 else "qnpu threads"
        contenders.append(Contender(name, functools.partial(time_qnpu, arguments), agreement))

    expected = reference[model.graph.outputs[0]]
    content, feeds = model.for_tflite(), [np.load(model.input_file)]
    for peer in tflite_peer.RESOLVERS:
        if peer in request["peers"] and (
            runner := tflite_peer.load(peer, content, feeds, expected)
        ):
            agreement = compare(runner.output(), expected)
            contenders.append(Contender(peer, functools.partial(time_peer, runner), agreement))
    return contenders


def answer(request: Message, contenders: list[Contender]) -> Message:
    if request["do"] == "versions":
        litert, runtime = version("ai-edge-litert"), version("onnxruntime")
        return {"versions": f"tflite (LiteRT) {litert}, onnxruntime {runtime}"}
    if request["do"] == "time":
        return {"seconds": contenders[request["index"]].seconds_per_call(request["calls"])}

    reply: Message = {}
    contenders.clear()
    if request["do"] == "model":
        model = Model(Path(request["folder"]), request["tool"])
        contenders += enter_model(request, model)
        reply["multiply_adds"] = model.multiply_adds()
    else:
        contenders += enter_workload(request)
    reply["contenders"] = [
        {"name": each.name, "agreement": each.agreement, "overhead": each.overhead}
        for each in contenders
    ]
    return reply


def main() -> None:
    # The libraries' own messages would land among the replies and in the table.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, sys.stdout.fileno())
    os.dup2(silence, sys.stderr.fileno())

    contenders: list[Contender] = []
    for line in sys.stdin:
        try:
            reply = answer(json.loads(line), contenders)
        except Exception as error:  # noqa: BLE001 - the harness shows it in the row
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
