"""Where a model comes from: a file, one signature of a file, or bytes."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

Source = str | os.PathLike[str] | bytes | bytearray | memoryview


@dataclass(frozen=True)
class ModelSource:
    content: Path | bytes
    signature: str | None = None

    @staticmethod
    def of(source: Source) -> "ModelSource":
        """As for the tool, "model.tflite:KEY" names a signature."""
        if isinstance(source, bytes | bytearray | memoryview):
            return ModelSource(bytes(source))
        path = Path(source).absolute()  # and TypeError for any other object
        stem, mark, key = str(path).rpartition(".tflite:")
        if mark and not path.exists():
            return ModelSource(Path(stem + ".tflite"), key)
        return ModelSource(path)

    def read(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else self.content.read_bytes()

    def is_tflite(self) -> bool:
        if isinstance(self.content, bytes):
            return self.content[4:8] == b"TFL3"
        with self.content.open("rb") as file:
            return file.read(8)[4:] == b"TFL3" or self.content.suffix.lower() == ".tflite"

    def version_on_disk(self) -> tuple[int, int] | None:
        status = None if isinstance(self.content, bytes) else self.content.stat()
        return status and (status.st_size, status.st_mtime_ns)

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        if not isinstance(self.content, bytes):
            yield self.content
            return
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.tflite" if self.is_tflite() else "model.onnx")
            path.write_bytes(self.content)
            yield path

    def with_signature(self, file: Path) -> str:
        return str(file) if self.signature is None else f"{file}:{self.signature}"
