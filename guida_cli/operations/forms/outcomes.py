"""What became of each row of a queue, a batch or a dispatch, as a table to hand back."""

import tempfile
from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import IO, Any, BinaryIO

from msgspec import Struct

from guida_cli.config.validation import suggest
from guida_cli.errors import UsageError
from guida_cli.formats import export, jsontext
from guida_cli.formats.writers import delimited
from guida_cli.formats.writers.row import PlainRow
from guida_cli.operations import leases
from guida_cli.operations.work import queues
from guida_cli.operations.work.enqueueing import finish_imports
from guida_cli.operations.workspace import Workspace
from guida_cli.rules import envelopes
from guida_cli.rules.forms import outcomes as rules
from guida_cli.rules.forms.outcomes import Status
from guida_cli.rules.times import iso
from guida_cli.store.transaction import ROWS_PER_STATEMENT
from guida_cli.store.work import outcomes, skipped_rows
from guida_cli.store.work.outcomes import ListFamily, StoredOutcome


class RowOutcome(Struct, frozen=True, rename="camel"):
    data: Any
    status: Status
    message: str | None = None
    attempts: int = 0
    finished_at: str | None = None
    value: Any = None
    """What the script returned."""


class OutcomeSheet:
    """The rows wait in a temporary file until all their columns are known."""

    def __init__(self, spool: IO[bytes]) -> None:
        self.counts = Counter[Status]()
        """Of all rows, also those that it leaves out."""
        self.pruned = 0
        """A list's records that needed nothing more, and are past their retention."""
        self._spool = spool
        self._own: dict[str, None] = {}
        self._returned: dict[str, None] = {}

    def add(self, one: RowOutcome, *, is_shown: bool) -> None:
        self.counts[one.status] += 1
        own, returned = rules.fields_of(one.data, "data"), rules.fields_of(one.value, "value")
        self._own |= dict.fromkeys(own)
        if is_shown:
            self._returned |= dict.fromkeys(returned)
            line = jsontext.dumps([own, [one.status, one.message, one.attempts, one.finished_at], returned])
            self._spool.write(f"{jsontext.spell_out_surrogates(line)}\n".encode())

    @property
    def summary(self) -> str:
        """Such as "2 done, 1 rejected"."""
        found = [f"{self.counts[one]:,} {one}" for one in rules.STATUSES if self.counts[one]]
        return ", ".join(found) or "no rows"

    @property
    def header(self) -> list[str]:
        return [*self._own, *rules.free_names([*rules.COLUMNS, *self._returned], self._own)]

    def rows(self) -> Iterator[dict[str, Any]]:
        header = self.header
        self._spool.seek(0)
        for own, added, returned in map(jsontext.loads, self._spool):
            cells = [*map(own.get, self._own), *added, *map(returned.get, self._returned)]
            yield dict(zip(header, cells, strict=True))

    def write(self, out: BinaryIO, format: str) -> int:
        rows = (PlainRow(jsontext.dumps(row)) for row in self.rows())
        if format == "csv":
            return delimited.write(rows, out, self.header)
        if format != "xlsx":
            return export.write_rows(rows, format, out)
        from guida_cli.formats.writers import outcome_book

        return outcome_book.write(rows, out, self.header, status_at=len(self._own))


@contextmanager
def sheet_of(workspace: Workspace, name: str, statuses: Collection[str] = ()) -> Iterator[OutcomeSheet]:
    """`name` is a queue, a batch or a dispatcher, whose latest list is meant, or the id of a run or a dispatch."""
    for status in statuses:
        if status not in rules.STATUSES:
            raise UsageError(f'there is no status "{status}"{suggest(status, rules.STATUSES)}')
    leases.tidy(workspace)
    family = _list_named(workspace, name)
    with tempfile.TemporaryFile() as spool:
        sheet = OutcomeSheet(spool)
        for one in _of_list(workspace, family) if family else _of_queue(workspace, name):
            sheet.add(one, is_shown=not statuses or one.status in statuses)
        sheet.pruned = max(0, family.total - sheet.counts.total()) if family else 0
        yield sheet


def _list_named(workspace: Workspace, name: str) -> ListFamily | None:
    """None for a queue."""
    with workspace.db.read() as tx:
        family, known = outcomes.latest_list(tx, name), queues.names(workspace, tx)
        if name in known and (not family or outcomes.has_items(tx, name)):
            return None
        if not family:
            choices = [*known, *outcomes.list_names(tx)]
            raise UsageError(
                f'"{name}" is no queue, and no batch or dispatcher that has run{suggest(name, choices)}'
            )
    return family


def _of_queue(workspace: Workspace, queue: str) -> Iterator[RowOutcome]:
    finish_imports(workspace, queue)
    with workspace.db.read() as tx:
        skipped = deque(skipped_rows.of_queue(tx, queue))

    def skipped_before(id: float) -> Iterator[RowOutcome]:
        while skipped and skipped[0].after_id < id:
            row = skipped.popleft()
            yield RowOutcome(envelopes.payload_of(jsontext.loads(row.data)), "skipped", row.reason)

    after = 0
    while True:
        with workspace.db.read() as tx:
            page = outcomes.of_queue(tx, queue, after)
        if not page:
            break
        after = page[-1].id
        for stored in page:
            yield from skipped_before(stored.id)
            yield _outcome(stored)
    yield from skipped_before(float("inf"))


def _of_list(workspace: Workspace, family: ListFamily) -> Iterator[RowOutcome]:
    with workspace.db.read() as tx:
        last = outcomes.last_number(tx, family)
    for first in range(1, last + 1, ROWS_PER_STATEMENT):
        with workspace.db.read() as tx:
            page = outcomes.of_list(tx, family, first, first + ROWS_PER_STATEMENT - 1)
        yield from map(_outcome, page)


def _outcome(stored: StoredOutcome) -> RowOutcome:
    status, message = rules.status_of(stored.state, stored.fate), stored.error
    if status == "done":
        message = "A person has found that it went in." if stored.is_resolved else None
    elif status == "unknown":
        message = f"It may have gone in, so check before you enter it again: {stored.error}"
    elif status == "waiting":
        message = stored.hold_reason or (stored.error if stored.attempts else None)
    value = jsontext.loads(stored.value) if stored.value and status != "waiting" else None
    finished_at = None if status == "waiting" else iso(stored.finished_at)
    return RowOutcome(
        envelopes.payload_of(jsontext.loads(stored.data)),
        status,
        message,
        stored.attempts,
        finished_at,
        value,
    )
