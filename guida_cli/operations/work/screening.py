"""What an import checks of keyed rows: against each other, and against the items that the queue has."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cached_property, partial
from typing import Any

import msgspec
from msgspec import Struct

from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.formats.record import Record
from guida_cli.masking import excerpt
from guida_cli.operations.workspace import Workspace
from guida_cli.rules import envelopes
from guida_cli.rules.forms import outcomes as sheets
from guida_cli.store.transaction import Tx, chunks
from guida_cli.store.work import enqueue, item_edits, outcomes, skipped_rows
from guida_cli.store.work.outcomes import StoredOutcome
from guida_cli.store.work.seen_keys import SeenKeys, Sighting
from guida_cli.store.work.skipped_rows import SkippedRow
from guida_cli.store.work.states import NewItem

_MOST_SKIPPED_KEPT = 10_000
_MOST_NAMED = 5
_canonical = msgspec.json.Encoder(order="sorted").encode


class KeyedRow(Struct, gc=False):
    record: Record
    entry: NewItem
    status: str | None = None
    """What it says of itself, if it is from an outcome sheet."""

    @property
    def key(self) -> str:
        return self.entry.item_key or self.entry.key


class Screen:
    """One import's."""

    def __init__(
        self,
        workspace: Workspace,
        queue: str,
        where: Callable[[Record], str],
        *,
        key_field: str | None,
        frees_keys: bool,
        mends: bool,
    ) -> None:
        """`frees_keys` is for `--again` and a new pass."""
        self.withheld = 0
        """The rows that it has not passed on, and will not mend."""
        self.left = Counter[str]()
        """When mending, those rows by their status."""
        self.differing: list[str] = []
        """The first keys that the queue has with other data."""
        self._workspace = workspace
        self._queue = queue
        self._where = where
        self._key_field = (key_field or "").casefold()
        self._frees_keys = frees_keys
        self._mends = mends
        self._skipped: list[SkippedRow] = []
        self._mended: list[tuple[int, str | None]] = []
        self._latest_key = ""

    def without_outcome(self, record: Record) -> tuple[Record, str | None]:
        """The record without the columns that `guida outcomes` added, and its status there."""
        if not (self._mends or "finishedAt" in record.text):
            return record, None
        own, status = sheets.split(record.value, self._returned, is_mending=self._mends)
        return (
            (record, None) if status is None else (Record(jsontext.payload(own), own, record.place), status)
        )

    def passed(self, rows_in_chunks: Iterator[list[KeyedRow]]) -> Iterator[list[NewItem]]:
        """The entries to add. Raises UsageError if two rows have one key and different data."""
        with closing(SeenKeys()) as seen:
            for rows in rows_in_chunks:
                if not rows[0].key:
                    yield [row.entry for row in rows]
                    continue
                wanted = [row for row in rows if row.status != "skipped"]
                self.withheld += len(rows) - len(wanted)
                repeats = seen.add(
                    [Sighting(row.key, row.record.place, self._digest(row.record.value)) for row in wanted]
                )
                known = self._known(wanted)
                entries = [
                    row.entry
                    for index, row in enumerate(wanted)
                    if self._passes(row, repeats.get(index), known.get(row.key))
                ]
                if entries:
                    yield entries

    def finish(self) -> int:
        """Call it once the whole file is accepted. Returns how many dead letters it has mended."""
        db = self._workspace.db
        if self._skipped:
            db.transact(lambda tx: skipped_rows.replace(tx, self._queue, self._skipped), alone=True)
        mended = sum(
            db.transact(partial(_mend, data_by_id=dict(some)), alone=True) for some in chunks(self._mended)
        )
        self.withheld += len(self._mended) - mended
        return mended

    def _passes(self, row: KeyedRow, first: Sighting | None, item: StoredOutcome | None) -> bool:
        key = (item and item.key) or row.entry.key
        if first:
            self._refuse_if_different(row, first)
            return self._skip(row, key, "An earlier row is the same.")
        if item and self._mends and item.state == "dead" and item.fate != "unknown":
            self._mended.append((item.id, _mended_data(item, row.record.value)))
            self._latest_key = key
            return False
        if item and (self._mends or not self._frees_keys) and self._differs(item, row):
            if len(self.differing) < _MOST_NAMED:
                self.differing.append(row.key)
            if not self._mends and item.state != "dead":
                return self._skip(row, key, "Its key was entered earlier, with other data.")
        self._latest_key = key
        # A key that a spreadsheet has damaged must not bring a finished row in again.
        was_taken = not item and row.status in ("done", "unknown", "waiting")
        if self._mends and (item or was_taken):
            self.left[sheets.status_of(item.state, item.fate) if item else str(row.status)] += 1
        elif not (item and item.key != row.entry.key and self._stands_in_the_way(item)):
            return True
        self.withheld += 1
        return False

    def _stands_in_the_way(self, twin: StoredOutcome) -> bool:
        """For an item that has the row's key with a workflow where the row has none, or the other way round."""
        is_over = twin.state in ("done", "dead") and twin.fate != "unknown"
        return not (self._frees_keys and is_over and not twin.had_effect)

    def _skip(self, row: KeyedRow, key: str, reason: str) -> bool:
        self.withheld += 1
        if len(self._skipped) < _MOST_SKIPPED_KEPT:
            self._skipped.append(SkippedRow(key, self._latest_key, reason, row.record.text))
        return False

    def _refuse_if_different(self, row: KeyedRow, first: Sighting) -> None:
        if first.digest != self._digest(row.record.value):
            here, there = self._where(row.record), self._where(Record("", None, first.place))
            raise UsageError(
                f"{here}: the key {excerpt(row.key)} is also that of {there.rpartition(', ')[2]}, whose data differs. "
                "Correct or remove one of the two; nothing was added"
            )

    def _digest(self, value: Any) -> int:
        """Equal for rows that differ only in the order of their fields, or in how their key is written."""
        if isinstance(value, dict):
            value = {name: cell for name, cell in value.items() if name.casefold() != self._key_field}
        try:
            return hash(_canonical(value))
        except (TypeError, UnicodeError, OverflowError):
            return hash(jsontext.dumps(value))

    def _differs(self, item: StoredOutcome, row: KeyedRow) -> bool:
        if item.data == row.record.text:
            return False
        earlier, now = map(envelopes.payload_of, (jsontext.loads(item.data), row.record.value))
        return self._digest(earlier) != self._digest(sheets.with_types_of(earlier, now))

    def _known(self, rows: list[KeyedRow]) -> dict[str, StoredOutcome]:
        """The item that has each row's key, with a workflow or without."""
        if not (rows and self._had_items):
            return {}
        others = [""] if rows[0].entry.item_key else self._workflow_prefixes
        with self._workspace.db.read() as tx:
            found: dict[str, StoredOutcome] = {}
            for prefix in others:
                twins = outcomes.with_keys(tx, self._queue, [prefix + row.key for row in rows])
                found |= {key.removeprefix(prefix): item for key, item in twins.items()}
            own = outcomes.with_keys(tx, self._queue, [row.entry.key for row in rows])
        return found | {row.key: own[row.entry.key] for row in rows if row.entry.key in own}

    @cached_property
    def _had_items(self) -> bool:
        with self._workspace.db.read() as tx:
            return outcomes.has_items(tx, self._queue)

    @cached_property
    def _workflow_prefixes(self) -> list[str]:
        with self._workspace.db.read() as tx:
            return [envelopes.queue_key(name, self._queue, "") for name in outcomes.workflows(tx)]

    @cached_property
    def _returned(self) -> list[str]:
        with self._workspace.db.read() as tx:
            values = outcomes.returned_values(tx, self._queue)
        return list(
            {name: None for text in values for name in sheets.fields_of(jsontext.loads(text), "value")}
        )


def _mended_data(item: StoredOutcome, row: Any) -> str | None:
    """None if the row is as it was."""
    stored = jsontext.loads(item.data)
    earlier = envelopes.payload_of(stored)
    mended = sheets.with_types_of(earlier, envelopes.payload_of(row))
    if mended == earlier:
        return None
    return jsontext.payload(mended if earlier is stored else stored | {"payload": mended})


def _mend(tx: Tx, data_by_id: dict[int, str | None]) -> int:
    revived = enqueue.revive(tx, list(data_by_id))
    for id in revived:
        if (data := data_by_id[id]) is not None:
            item_edits.replace_data(tx, id, data)
    return len(revived)
