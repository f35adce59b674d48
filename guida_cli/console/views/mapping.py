"""Mapping a batch's fields, against one of its real records."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from msgspec import Struct
from rich.console import RenderableType
from textual.geometry import Size

from guida_cli.config.schedules import DEFAULT_TIMEOUT, BatchConfig
from guida_cli.console import text
from guida_cli.console.view import Ask, Control, ReplaceView, Step, View
from guida_cli.errors import UsageError
from guida_cli.formats.jsontext import dumps, loads
from guida_cli.operations import launch
from guida_cli.operations.schedules import declaring
from guida_cli.operations.workspace import Workspace
from guida_cli.rules import fields

_MOST_PATHS, _DEEPEST = 1000, 8


class MappingRow(Struct, frozen=True):
    path: str
    value: Any
    names: list[str]
    """Those under which the consumer gets it."""
    is_key: bool


def opened(workspace: Workspace, name: str, number: int = 1) -> Step:
    """Runs the producer, or reads the source."""
    command = ["batch", "sample", "--unmapped", f"--record={number}"]
    sample = launch.answer_of(workspace, command, name, DEFAULT_TIMEOUT)
    if not sample["total"]:
        return f"The list of {name} is empty, so there is no record to map its fields against."
    view = Mapping(workspace, name, dumps(sample["record"]), number, sample["total"])
    return view if number == 1 else ReplaceView(view)


@dataclass(frozen=True)
class Mapping(View[MappingRow]):
    name: str
    record: str
    number: int
    total: int

    columns = ("In the record", "Value", "The script gets it as")

    @property
    def title(self) -> str:
        return f"{self.name}: record {self.number:,} of {self.total:,}"

    def read(self, limit: int, offset: int) -> list[MappingRow]:
        batch, found = self._batch(), dict(islice(_paths(loads(self.record)), _MOST_PATHS))
        names: dict[str, list[str]] = {}
        for name, path in (batch.map or {}).items():
            plain = path.removesuffix("?").removesuffix("[]").casefold()
            names.setdefault(next((one for one in found if one.casefold() == plain), path), []).append(name)
        rows = [
            MappingRow(path, found.get(path), own := names.get(path, []), batch.key in (path, *own))
            for path in {**found, **names}
        ]
        return rows[offset:][:limit]

    def cells(self, row: MappingRow) -> Sequence[Any]:
        return row.path + " (key)" * row.is_key, dumps(row.value), ", ".join(row.names) or None

    def identity(self, row: MappingRow) -> str:
        return row.path

    def detail(self, row: MappingRow, room: Size) -> RenderableType:
        batch = self._batch()
        try:
            given: RenderableType = text.payload(fields.mapped(loads(self.record), batch.map))
        except UsageError as error:
            given = text.words(f"This record cannot be mapped: {error}", "red")
        whole = "" if batch.map else ", which is the whole record until you map a field"
        return text.stack(text.words(f"What {batch.consumer} gets as g.input{whole}:", "dim"), given)

    def controls(self, row: MappingRow) -> Iterator[Control]:
        usual = row.names[0] if row.names else re.sub(r"\W+", "_", row.path.rpartition(".")[2]).strip("_")
        yield Control(
            "enter", "Map", Ask(f"The name in g.input for {row.path}:", partial(self._map, row), usual)
        )
        if row.names:
            yield Control("x", "Unmap", partial(self._map, row, None))
        yield Control("k", "No key" if row.is_key else "Use as key", partial(self._set_key, row))
        if self.number < self.total:
            yield Control("n", "Next record", partial(opened, self.workspace, self.name, self.number + 1))

    def _batch(self) -> BatchConfig:
        if not (batch := self.workspace.schedules.task(self.name).batch):
            raise UsageError(f'the task "{self.name}" is no longer a batch')
        return batch

    def _map(self, row: MappingRow, name: str | None) -> str:
        """A path that is mapped already keeps its ? and []."""
        before = self._batch().map or {}
        kept = {field: path for field, path in before.items() if field not in row.names}
        path = before[row.names[0]] if row.names else row.path
        declaring.edit_batch(self.workspace, self.name, "map", kept | ({name: path} if name else {}))
        return "Saved in schedules.toml."

    def _set_key(self, row: MappingRow) -> str:
        declaring.edit_batch(self.workspace, self.name, "key", None if row.is_key else row.path)
        return (
            "Its records are no longer kept."
            if row.is_key
            else f"`guida find` will know each record by {row.path}."
        )


def _paths(value: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """A list stands for itself, and its first member for the others."""
    if above or not isinstance(value, dict):
        yield ".".join(above) or ".", value
    members = (
        value if isinstance(value, dict) else {"0": value[0]} if isinstance(value, list) and value else {}
    )
    for name, inner in members.items() if len(above) < _DEEPEST else ():
        yield from _paths(inner, (*above, name))
