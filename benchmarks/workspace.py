"""A throwaway folder for one run, and the real `guida` command pointed at it."""

import json
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import Command

GUIDA = Path(sysconfig.get_path("scripts"), "guida")


@dataclass(frozen=True)
class Workspace:
    path: Path

    def write(self, name: str, text: str) -> Path:
        file = self.path / name
        file.write_text(text, encoding="utf-8")
        return file

    def write_json(self, name: str, value: object) -> Path:
        return self.write(name, json.dumps(value))

    def write_json_lines(self, name: str, records: Iterable[Mapping[str, object]]) -> Path:
        return self.write(name, "".join(f"{json.dumps(record)}\n" for record in records))

    def guida(self, *arguments: str | Path) -> Command:
        return [GUIDA, "-w", self.path, *arguments]


@contextmanager
def temporary_workspace() -> Iterator[Workspace]:
    with TemporaryDirectory(prefix="benchmark-") as folder:
        yield Workspace(Path(folder))
