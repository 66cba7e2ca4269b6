"""Answers the C++ harness, one JSON object a line: prepares the Python peers and times them."""

import ctypes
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

import format_peers
import numpy as np
import onnx_models
import onnxruntime_peer
import openvino_peer
import tflite_peer
from models import Model
from workload import EMPTY_CALL, Array, Runner, Workload, aligned

Message = dict[str, Any]
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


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
    if peer != "onnxruntime" and peer not in tflite_peer.RESOLVERS:
        return []
    make = onnxruntime_peer.runners if peer == "onnxruntime" else tflite_peer.runners
    return make(peer, workload)


@functools.cache
def empty_call(peer: str) -> Contender:
    """Reports the least time of the whole run, so that a disturbed pass cannot flatter the peer."""
    runner = runners(peer, EMPTY_CALL)[0]
    least = min(mean_time(runner, 200) for _ in range(50))

    def seconds_per_call(calls: int) -> float:
        nonlocal least
        least = min(least, mean_time(runner, calls))
        return least

    return Contender("overhead", seconds_per_call)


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


def enter_format(request: Message) -> list[Contender]:
    """Where a peer makes one bare call, its time on one block stands for going through Python."""
    workload = Workload.load(request["workload"])
    quantizes = workload.op == "quantize_format"
    reals = aligned((workload.inputs[0] if quantizes else workload.output).data)
    row = format_peers.FormatRow(*request["format"])
    contenders: list[Contender] = []
    for peer, calls_of in format_peers.PEERS.items():
        calls = calls_of(row, reals) if peer in request["peers"] else None
        few = calls and calls_of(row, reals[:1, : format_peers.BLOCK].copy())
        if not calls or not few:
            continue
        empty, whole = (
            Runner(each.quantize if quantizes else each.dequantize, each.codes, reals)
            for each in (few, calls)
        )
        codes = calls.codes().view(np.uint8).ravel()
        agreement = compare(codes, workload.output.data[: codes.size]) if quantizes else None
        overhead = len(contenders) if row.is_cast or row.has_given_scales else None
        if overhead is not None:
            contenders.append(Contender("overhead", functools.partial(mean_time, empty)))
        timer = functools.partial(mean_time, whole)
        contenders.append(Contender(peer, timer, agreement, overhead))
    return contenders


def best_time(runner: Runner, calls: int) -> float:
    """The qnpu command reports a model's best single run, so the peers do the same."""
    return min(timeit.repeat(runner.run, number=1, repeat=calls))


def shifted_outputs(peer: str, content: bytes, feed: Array) -> Array:
    """Returns the model's outputs for the input moved along by several distances."""
    loaded = [
        tflite_peer.load(peer, content, [np.roll(feed, 7 * step)], feed) for step in range(16)
    ]
    return np.stack([runner.output() for runner in loaded if runner])


def enter_model(request: Message, model: Model) -> list[Contender]:
    expected = np.load(Path(request["reference"], f"{model.graph.outputs[0]}.npy"))
    content, feeds = model.for_tflite(), [np.load(Path(request["folder"], "input.npy"))]
    contenders = []
    for peer in filter(tflite_peer.RESOLVERS.get, request["peers"]):
        if runner := tflite_peer.load(peer, content, feeds, expected):
            agreement = compare(runner.output(), expected)
            if agreement[0] == 0 and peer != "tflite-reference":
                # A classifier's few outputs can agree by luck on one input.
                agreement = compare(
                    shifted_outputs(peer, content, feeds[0]),
                    shifted_outputs("tflite-reference", content, feeds[0]),
                )
            contenders.append(Contender(peer, functools.partial(best_time, runner), agreement))
    file = Path(request["folder"], "model.tflite")
    if "openvino" in request["peers"] and (runner := openvino_peer.load(file, feeds, expected)):
        # It computes between the layers in float, so a few equal outputs would be luck.
        contenders.append(Contender("openvino", functools.partial(best_time, runner)))
    return contenders


def enter_onnx_model(request: Message, file: Path) -> list[Contender]:
    expected = np.load(Path(request["reference"], f"{onnx_models.output_index(file)}.npy"))
    feed = np.load(file.with_name("input.npy"))
    return [
        Contender(peer, functools.partial(best_time, runner), compare(runner.output(), expected))
        for peer in request["peers"]
        for runner in onnx_models.runners(peer, file, feed, expected)
    ]


def answer(request: Message, contenders: list[Contender]) -> Message:
    if request["do"] == "versions":
        packages = ("ai-edge-litert", "onnxruntime", "openvino")
        return {"versions": ", ".join(f"{name} {version(name)}" for name in packages)}
    if request["do"] == "time":
        return {"seconds": contenders[request["index"]].seconds_per_call(request["calls"])}

    reply: Message = {}
    contenders.clear()
    if request["do"] == "model" and (file := Path(request["folder"], "model.onnx")).exists():
        contenders += enter_onnx_model(request, file)
        reply["multiply_adds"] = onnx_models.multiply_adds(file)
    elif request["do"] == "model":
        model = Model(Path(request["folder"], "model.tflite"))
        contenders += enter_model(request, model)
        reply["multiply_adds"] = model.multiply_adds()
    elif request["do"] == "format":
        contenders += enter_format(request)
    else:
        contenders += enter_workload(request)
    reply["contenders"] = [
        {"name": each.name, "agreement": each.agreement, "overhead": each.overhead}
        for each in contenders
    ]
    return reply


def main() -> None:
    # torchao allocates its results, and would pay a page fault for every 4 KiB of them.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 1 << 30)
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
