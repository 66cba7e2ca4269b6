"""Records fresh calls from the newest release of each engine, and lists those that qnpu no longer
reproduces. The case files and the engines' own messages are left in build/drift/."""

import argparse
import collections
import json
import random
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"


@dataclass(frozen=True)
class Source:
    runner: str
    # The first is the engine, and names its environment. The runner needs the others.
    packages: tuple[str, ...]


LITERT = Source("run_litert", ("ai-edge-litert",))
PYTORCH = Source("run_pytorch", ("torch", "numpy"))
ENGINES = {
    "litert": LITERT,
    "litert-optimized": LITERT,
    "litert-default": LITERT,
    "xnnpack": LITERT,
    "tflite-micro": Source("run_litert", ("tflite-micro", "ai-edge-litert")),
    "onnxruntime": Source("run_onnx", ("onnxruntime", "onnx")),
    "onnx": Source("run_onnx", ("onnx", "onnxruntime")),
    "pytorch-fbgemm": PYTORCH,
    "pytorch-qnnpack": PYTORCH,
    "tosa": Source("run_tosa", ("tosa-tools",)),
}


def output_of(*command: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False)


@cache
def newest(packages: tuple[str, ...]) -> Path:
    """The Python of an environment that has the newest release of each."""
    uv, folder = BUILD / "drift/uv/bin/uv", BUILD / "drift" / packages[0]
    if not uv.exists():
        subprocess.run([sys.executable, "-m", "venv", uv.parents[1]], check=True)
        subprocess.run([uv.with_name("pip"), "install", "--quiet", "uv"], check=True)
    if not folder.exists():
        print(f"Installing {' and '.join(packages)} from PyPI into {folder}", flush=True)
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    python = folder / "bin/python"
    install = ["pip", "install", "--quiet", "--upgrade", *packages]
    subprocess.run([uv, *install, "--python", python], check=True)
    return python


def pinned_name(engine: str, version: str) -> str:
    """A bare name would let each case pass by any release. One that qnpu has not heard of is held
    to the newest that it has."""
    if nightly := re.fullmatch(r"0\.dev(\d{4})0?(\d+)\d{8}", version):
        version = ".".join(nightly.groups())
    answer = output_of(BUILD / "bin/qnpu", "info", "--engine", f"{engine}@{version}")
    if answer.returncode == 0:
        return f"{engine}@{version}"
    known = re.findall(r"(\d+)\.(\d+)", answer.stderr.partition("known ones")[2])
    if not known:
        return engine
    last = ".".join(max(known, key=lambda numbers: [*map(int, numbers)]))
    print(f"  {version} is not a release that qnpu knows, so it is held to {last}")
    return f"{engine}@{last}"


def count_drift(engine: str, path: Path) -> int:
    cases = {case["name"]: case for case in map(json.loads, path.read_text().splitlines())}
    if not cases:
        print(f"{engine} ran none of the calls")
        return 0
    note = next(iter(cases.values()))["note"]
    print(f"{engine}, from {note}: {path}")
    pinned = pinned_name(engine, note.split()[1])
    answer = output_of(BUILD / "bin/qnpu", "check", path, "--json", "--engine", pinned)
    reports = [json.loads(line) for line in answer.stdout.splitlines()]
    if len(reports) != len(cases):
        print(f"  qnpu check gave {len(reports)} verdicts of {len(cases)}: {answer.stderr.strip()}")
        return len(cases)
    kinds = collections.defaultdict(list)
    for report in reports:
        kinds[report["name"].split("/")[1].rsplit("-", 2)[0]].append(report)
    verdicts = collections.Counter(report["verdict"] for report in reports)
    print("  " + ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    for kind, group in kinds.items():
        if bad := [report for report in group if report["verdict"] not in ("match", "close")]:
            first = bad[0]["name"], bad[0]["message"].partition("\n")[0]
            print(f"  DRIFT {kind}: {len(bad)} of {len(group)}, such as {first[0]}: {first[1]}")
    for line in output_of(BUILD / "bin/read_rules", pinned, path).stdout.splitlines():
        print("  could record", line)
    return len(cases) - verdicts["match"] - verdicts["close"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev drift", description=__doc__)
    parser.add_argument("engines", nargs="*", metavar="ENGINE", help=", ".join(ENGINES))
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="repeat a run")
    parser.add_argument("--count", type=int, default=12, help="calls for each operator and type")
    parser.add_argument("--op", action="append", default=[], help="draw only this operator")
    given = parser.parse_args()
    if unknown := set(given.engines) - set(ENGINES):
        parser.error(f"no engine {', '.join(unknown)}; the engines are {', '.join(ENGINES)}")
    if given.seed < 0 or given.count < 1:
        parser.error("--seed must be 0 or more, and --count 1 or more")

    folder = BUILD / "drift" / f"seed{given.seed}"
    folder.mkdir(parents=True, exist_ok=True)
    print(f"Seed {given.seed}", flush=True)
    drifted, unrecorded = 0, []
    for engine in given.engines or ENGINES:
        source, path = ENGINES[engine], folder / f"{engine}.jsonl"
        arguments = engine, source.runner, source.packages[0], given.seed, given.count, path
        try:
            with path.with_suffix(".log").open("w") as log:
                command = newest(source.packages), HERE / "record.py", *arguments, *given.op
                subprocess.run([*map(str, command)], stdout=log, stderr=log, check=True)
        except subprocess.CalledProcessError:
            print(f"{engine} was not recorded:", *Path(log.name).read_text().splitlines()[-1:])
            unrecorded.append(engine)
        else:
            drifted += count_drift(engine, path)
        sys.stdout.flush()
    print(f"{drifted} calls drifted." if drifted else "No recorded call drifted.")
    if unrecorded:
        print(f"Not recorded: {', '.join(unrecorded)}. The logs are in {folder}.")
    return 1 if drifted else 2 if unrecorded else 0


if __name__ == "__main__":
    sys.exit(main())
