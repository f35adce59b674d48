"""What the last pass found new, changed and gone in a collection."""

import json
from collections import Counter
from collections.abc import Iterator
from os.path import commonprefix
from typing import Any

from msgspec import Raw, Struct

from guida_cli.errors import UsageError
from guida_cli.formats.jsontext import dumps
from guida_cli.operations.crawls import pass_reports
from guida_cli.operations.results import results
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import count
from guida_cli.store.crawls import changes, passes
from guida_cli.store.crawls.changes import Kind
from guida_cli.store.transaction import Row
from guida_cli.store.work.items import Parse

KINDS: tuple[Kind, ...] = ("new", "changed", "gone")
_SHOWN = 50


class Change(Struct, frozen=True, omit_defaults=True):
    """A record that is new or gone has its `data`. One that has changed has the others."""

    key: str
    data: Any = None
    fields: list[str] | None = None
    """Those that differ."""
    before: Any = None
    after: Any = None

    def in_words(self) -> str:
        """For one whose values are parsed."""
        if self.fields:
            pairs = ((name, self.before.get(name), self.after.get(name)) for name in self.fields)
            return "; ".join(f"{name}: {_difference(old, new)}" for name, old, new in pairs)
        return dumps(self.data) if self.fields is None else _difference(self.before, self.after)


class Changes(Struct, frozen=True, omit_defaults=True):
    new: list[Change]
    changed: list[Change]
    gone: list[Change]
    warnings: list[str] = []
    """Why these lists may lack something."""


class LastPass:
    """If several queues write to the collection, it is the last pass of each."""

    def __init__(self, workspace: Workspace, collection: str) -> None:
        self._db, self._collection = workspace.db, collection
        self.warnings = pass_warnings(workspace, collection)
        with self._db.read() as tx:
            self.passes = [passes.get(tx, id) for id in changes.latest_passes(tx, collection)]
            if self.passes and (older := changes.outside_passes(tx, collection)):
                self.warnings.append(
                    f"no pass has seen {count(older, 'record')}, so none can tell if they are gone"
                )
        if not self.passes and not results.count(workspace, collection):
            raise UsageError(results.unknown(workspace, collection))
        if not self.passes:
            raise UsageError(
                f'no pass has written to "{collection}". A crawl makes passes, and so does `guida enqueue --new-pass`'
            )

    def stream(self, kind: Kind, parse: Parse = Raw) -> Iterator[Change]:
        for one in self.passes:
            position = 0
            while rows := self._after(one.id, kind, position):
                yield from (change_in(row, kind, parse) for row in rows)
                position = rows[-1][-1]

    def counts(self) -> Counter[str | None]:
        """By kind."""
        found = Counter[str | None]()
        with self._db.read() as tx:
            for collection, kind, number in (
                row for one in self.passes for row in changes.counts(tx, one.id)
            ):
                found[kind] += number * (collection == self._collection)
        return found

    def every(self, parse: Parse = Raw) -> Iterator[tuple[Kind, Change]]:
        """What is changed or gone comes first, since it is what a reader looks for."""
        return ((kind, change) for kind in (*KINDS[1:], KINDS[0]) for change in self.stream(kind, parse))

    def whole(self) -> Changes:
        new, changed, gone = (list(self.stream(kind, json.loads)) for kind in KINDS)
        return Changes(new, changed, gone, self.warnings)

    def _after(self, pass_id: int, kind: Kind, position: int) -> list[Row]:
        with self._db.read() as tx:
            return changes.after(tx, pass_id, self._collection, kind, position)


def pass_warnings(workspace: Workspace, collection: str) -> list[str]:
    """Why a collection may differ from the site that its passes have read."""
    warnings = []
    with workspace.db.read() as tx:
        for one in (passes.get(tx, id) for id in changes.latest_passes(tx, collection)):
            name, unseen = f"pass {one.number} of {one.queue}", changes.unseen(tx, one, collection)
            records = count(unseen, "record")
            if (latest := passes.current(tx, one.queue)) and latest.is_withheld:
                why = "is suspect" if latest.finished_at else "has not finished"
                warnings.append(
                    f"pass {latest.number} of {one.queue} {why}, so this is what pass {one.number} left"
                )
            elif not one.finished_at:
                warnings.append(f"{name} has not finished, so this is only what it has found so far")
            elif unseen and not pass_reports.of(one).complete:
                warnings.append(f"{name} was not complete, so it cannot tell if {records} are gone")
            elif unseen:
                warnings.append(f"{name} could not check {records}, since pages failed or were left out")
    return warnings


def _difference(old: Any, new: Any) -> str:
    """Long texts are shown from just before the place where they part."""
    before, after = dumps(old), dumps(new)
    start = max(len(commonprefix([before, after])) - 15, 0) if len(before) > _SHOWN else 0  # noqa: RUF071
    return " → ".join(
        "…" * bool(start) + text[start:][:_SHOWN] + "…" * (len(text) > start + _SHOWN)
        for text in (before, after)
    )


def change_in(row: Row, kind: Kind, parse: Parse) -> Change:
    key, data, previous, _ = row
    if kind != "changed":
        return Change(key, parse(data))
    old, new = json.loads(previous), json.loads(data)
    names = [*{**old, **new}] if isinstance(old, dict) and isinstance(new, dict) else []
    fields = [name for name in names if (name in old, old.get(name)) != (name in new, new.get(name))]
    return Change(key, None, fields, parse(previous), parse(data))
