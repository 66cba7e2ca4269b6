"""What a check or a study found."""

import html
import json
import os
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qnpu._core import _run_command

BAD_INPUT = 2


class Row(dict[str, Any]):
    """One line of the command's `--json`. Its keys are attributes too.

    >>> row = qnpu.accuracy(scale=0.3, rounding="truncate").rows[0]
    >>> row.rounding, row["rounding"]
    ('truncate', 'truncate')
    """

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"this row has no {key!r}, only {', '.join(self)}")
        return self[key]


class Report:
    """It prints as the command does, shows as HTML in a notebook, and is true if it passed.

    `rows` are plain records, as `pandas.DataFrame` takes them. `passed` is true where the command
    would exit with 0.

    >>> report = qnpu.compare(np.int8([1, 2, 3]), np.int8([1, 2, 4]))
    >>> report.passed, report.first_bad.mismatches
    (False, 1)
    """

    def __init__(self, status: int, text: str, notes: list[str], rows: list[str], page: str):
        if status == BAD_INPUT:
            raise ValueError("\n".join(notes) or text)
        self.passed = status == 0
        self.text = text.rstrip("\n")
        self.notes = notes
        self.rows = [Row(json.loads(line)) for line in rows]
        self.html = page or f"<pre>{html.escape(self.text)}</pre>"

    @property
    def first_bad(self) -> Row | None:
        """The first row that mismatches, or else the first that qnpu cannot compute."""
        mismatches = [row for row in self.rows if row.get("verdict") == "mismatch"]
        unsupported = [row for row in self.rows if row.get("unsupported") and not self.passed]
        return next(iter(mismatches + unsupported), None)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join([self.text, *self.notes])

    def _repr_html_(self) -> str:
        if not self.html.startswith("<!DOCTYPE"):
            return self.html
        # In a frame of its own, the page's styles cannot reach the notebook's.
        style = "width: 100%; height: 32em; border: 0; resize: vertical"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def word_of(value: Any) -> str:
    """A value as it would be typed."""
    if isinstance(value, tuple):
        return ",".join(map(word_of, value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return str(value.item() if hasattr(value, "item") else value)


def run_command(
    words: list[str], options: Mapping[str, Any], arrays: Mapping[str, Any], call: Any = None
) -> Report:
    """Runs `qnpu WORDS`, with an option for each keyword, and for each entry of a list. A key of
    `arrays`, such as "dumps.npz:9", stands for a file, as does the name in `call`, which is an
    operator's name, its inputs and its keywords."""
    if isinstance(options.get("engine"), dict):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "engine.json")
            path.write_text(json.dumps(options["engine"]))
            return run_command(words, {**options, "engine": path}, arrays, call)
    typed = []
    for key, given in options.items():
        option = "--" + key.replace("_", "-")
        is_list = isinstance(given, list | range) or getattr(given, "ndim", 0) > 0
        for value in given if is_list else [given]:
            if value is not None and value is not False:
                typed.append(option if value is True else f"{option}={word_of(value)}")
    report = Report(*_run_command([*map(os.fsencode, words + typed)], dict(arrays), call))
    for note in report.notes:
        warnings.warn(note, stacklevel=3)
    return report
