"""The `qnpu` command: the library's own commands, and `record`, which needs Python."""

import argparse
import os
import re
import signal
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from qnpu._core import _main
from qnpu.recording import RESOLVERS, record
from qnpu.report import BAD_INPUT
from qnpu.source import ModelSource
from qnpu.tensors import Tensors

SUMMARY = "Write every layer's tensor as LiteRT or ONNX Runtime computes it"


def read_array(path: str) -> np.ndarray:
    with open(path, "rb") as file:
        try:
            return np.lib.format.read_array(file)
        except (ValueError, EOFError) as error:
            raise ValueError(
                f"{path} is no .npy file ({error}); `qnpu convert` writes one"
            ) from error


def read_inputs(arguments: list[str]) -> list[Any]:
    pairs = [text.split("=", 1) for text in arguments if "=" in text and not os.path.exists(text)]
    if not pairs:
        return [read_array(path) for path in arguments]
    if len(dict(pairs)) != len(arguments):
        raise ValueError("name the tensor of every --input once, or of none")
    return [{key: read_array(path) for key, path in pairs}]


def save(tensors: Tensors, out: Path, force: bool, read: list[str]) -> None:
    """Nothing is in its place until all is written, and no file in `read` is replaced."""
    is_archive = out.suffix.lower() == ".npz"
    names = {key: re.sub(r"[^\w-]", "_", str(key)) + ".npy" for key in tensors}
    if not is_archive and len({name.lower() for name in names.values()}) < len(names):
        raise ValueError("two tensors would get one file name; write a .npz archive instead")
    places = [out] if is_archive else [out / name for name in names.values()]
    if not force and (taken := [place for place in places if os.path.lexists(place)]):
        raise ValueError(f"{taken[0]} exists; choose another --out, or replace it with --force")
    if both := set(map(os.path.realpath, places)) & set(map(os.path.realpath, read)):
        raise ValueError(f"{min(both)} is an input, and would be replaced")
    folder = out.parent if is_archive else out
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as drafts:
        if is_archive:
            with zipfile.ZipFile(Path(drafts, out.name), "w") as archive:
                for key, array in tensors.items():
                    with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, array)
        else:
            for key, array in tensors.items():
                np.save(Path(drafts, names[key]), array)
        for place in places:
            Path(drafts, place.name).replace(place)


def record_command(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="qnpu record",
        description=SUMMARY,
        epilog="Example: qnpu record model.tflite --input picture.npy --out dumps/",
    )
    parser.add_argument("model", help="a .tflite or .onnx file, or FILE.tflite:SIGNATURE")
    parser.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="[TENSOR=]FILE",
        help="a .npy file for each input",
    )
    parser.add_argument("--out", type=Path, required=True, help="a folder, or a .npz archive")
    parser.add_argument("--kernels", choices=RESOLVERS, help="those of LiteRT (reference)")
    parser.add_argument("--force", action="store_true", help="replace files that exist")
    given = parser.parse_args(words)
    try:
        model_file = str(ModelSource.of(given.model).content)
        read = [model_file, *(text.split("=", 1)[-1] for text in given.input), *given.input]
        inputs = read_inputs(given.input)
        tensors = record(given.model, *inputs, kernels=given.kernels)
        save(tensors, given.out, given.force, read)
    except (ValueError, TypeError, OSError, ImportError) as error:
        print(f"qnpu: {error}", file=sys.stderr)
        return BAD_INPUT
    print(f"Wrote {len(tensors)} tensors to {given.out}")
    return 0


def main() -> int:
    if sys.argv[1:2] == ["record"]:
        return record_command(sys.argv[2:])
    # As in any other program, these end it at once.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return int(_main([os.fsencode(word) for word in sys.argv[1:]], SUMMARY))


if __name__ == "__main__":
    sys.exit(main())
