"""The keys that each dispatcher and batch has sent, and the leaving out of records that must not be sent again.

A key has one small row, which outlives its records. An unknown key needs none: its item stays until it is resolved.
"""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b
from json import dumps, loads

from msgspec import Struct, json, structs

from guida_cli.rules.work import repeats
from guida_cli.rules.work.repeats import Days, Obstacle, Past
from guida_cli.rules.work.transitions import Fate
from guida_cli.store.transaction import Row, Tx, chunks, id_list, indexable
from guida_cli.store.work import lists, states
from guida_cli.store.work.lists import RecordList

_PRUNED_A_STEP = 5000
_TWINS = """SELECT i.record_key, l.id FROM items i CROSS JOIN lists l
    WHERE l.queue = i.queue AND l.kind = ? AND l.name = ?"""
_NO_DIGEST = -1
_SAVE = f"""INSERT INTO sent_keys (sender, succeeded_at, key, days, list_id, digest)
    SELECT ?, ?, column1, column2, column3, NULLIF(column4, {_NO_DIGEST}) FROM {{}} AS sent WHERE TRUE
    ON CONFLICT (key, sender) DO UPDATE SET succeeded_at = excluded.succeeded_at, days = excluded.days,
        list_id = excluded.list_id, digest = excluded.digest"""
_read_days = json.Decoder(Days).decode


class SentKey(Struct, frozen=True):
    """A key's latest success."""

    sender: str
    key: str
    succeeded_at: float
    days: str
    list_id: str
    digest: int | None


class Refusal(Struct, frozen=True):
    """Why a record must not be sent."""

    obstacle: Obstacle
    list_id: str
    """The list in which its key was sent, or may have been."""
    differs: bool = False
    """It was sent with other data."""

    @property
    def fate(self) -> Fate:
        return "blocked" if self.obstacle == "unknown" else "differs" if self.differs else "skipped"

    @property
    def reason(self) -> str:
        if self.obstacle == "unknown":
            return f"it may have had its effect in {self.list_id}, and waits to be resolved"
        return f"its key was sent in {self.list_id}{', with other data' * self.differs}"


def refusals(
    tx: Tx, of: RecordList, records: Sequence[tuple[str, str]], besides: str | None = None
) -> list[Refusal | None]:
    """Says of each key and data whether the list must leave it out. The unknown records of `besides` do not count."""
    keys = [indexable(key) for key, _ in records]
    sent = _sent(tx, of.sender, keys)
    unknown = {
        key: list_id
        for key, list_id in tx.rows_among(
            f"{_TWINS} AND i.state = 'dead' AND i.fate = 'unknown' AND i.record_key", keys, of.kind, of.name
        )
        if list_id != besides
    }
    # A redo of unknown records repeats those, and not their twins in other lists.
    terms = structs.replace(of.terms, repeat_unknown=False)

    def refusal(key: str, data: str) -> Refusal | None:
        last = sent.get(key)
        past = (
            Past(key in unknown, last.succeeded_at, _read_days(last.days)) if last else Past(key in unknown)
        )
        if not (obstacle := repeats.obstacle(past, terms)):
            return None
        if obstacle == "unknown" or not last:
            return Refusal(obstacle, unknown[key])
        return Refusal(obstacle, last.list_id, last.digest not in (None, digest_of(data)))

    return [
        refusal(key, data) if key in sent or key in unknown else None
        for key, (_, data) in zip(keys, records, strict=True)
    ]


def refusals_of_new(tx: Tx, of: RecordList, records: Sequence[states.NewRecord]) -> list[Refusal | None]:
    """As `refusals`, for records that are not in the list yet. An unknown record with no key is known by its data."""
    found: list[Refusal | None] = [None] * len(records)
    if of.is_keyed:
        found = refusals(tx, of, [(one.key, one.data) for one in records])
    obstacle = repeats.obstacle(repeats.UNKNOWN, of.terms)
    if not (obstacle and (unknown := lists.unknown_without_keys(tx, of))):
        return found
    by_data = {_canonical(data): Refusal(obstacle, list_id) for data, list_id in unknown.items()}
    return [by_data.get(_canonical(one.data), refusal) for one, refusal in zip(records, found, strict=True)]


def add_records(tx: Tx, to: RecordList, records: Sequence[states.NewRecord]) -> None:
    """Adds consecutive records to a list, and leaves out at once those that could never run."""
    lists.add(tx, to, records)
    if any(found := refusals_of_new(tx, to, records)):
        ids = lists.ids_between(tx, to, records[0].number, records[-1].number)
        _leave_out(tx, to, {id: refusal for id, refusal in zip(ids, found, strict=True) if refusal})
        tx.counters.save()


def clear_to_run(tx: Tx, of: RecordList, ids: Sequence[int]) -> tuple[list[int], int]:
    """Every record passes here just before its checkout. Returns those that may run, and how many it has left out.

    A record whose key is in flight must wait, and so must those behind it.
    """
    if not of.is_keyed:
        return list(ids), 0
    tx.lock(of.sender)
    rows = tx.rows(f"SELECT id, record_key, data FROM items WHERE id {tx.in_ids}", id_list(ids))
    records = {id: (key or "", data) for id, key, data in rows}
    in_flight = set(tx.column(f"{_TWINS} AND i.state = 'running'", of.kind, of.name))
    cleared, refused = [], {}
    for id, refusal in zip(ids, refusals(tx, of, [records[id] for id in ids]), strict=True):
        key, _ = records[id]
        if refusal:
            refused[id] = refusal
        elif key and key in in_flight:
            break
        else:
            cleared.append(id)
            in_flight.add(key)
    _leave_out(tx, of, refused)
    if of.kind == "dispatch" and of.terms.once == "ever":
        _supersede_failures(tx, of, [records[id][0] for id in cleared])
    return cleared, len(refused)


def remember(tx: Tx, ids: Sequence[int]) -> None:
    """For records that have just succeeded. A batch's counts as sent only if it had an effect."""
    by_queue = defaultdict(list)
    sql = f"SELECT queue, record_key, data, had_effect FROM items WHERE id {tx.in_ids}"
    for queue, key, data, had_effect in tx.rows(sql, id_list(ids)) if ids else ():
        if key:
            by_queue[queue].append((key, data, had_effect))
    for queue, records in sorted(by_queue.items()):
        of = lists.of_queue(tx, queue)
        tx.lock(of.sender)
        earlier = _sent(tx, of.sender, [key for key, _, _ in records])
        rows: dict[str, Row] = {}
        first_days = json.encode(repeats.with_day((), of.terms.day)).decode()
        for key, data, had_effect in records:
            last = earlier.get(key)
            if had_effect or of.kind == "dispatch":
                days = (
                    json.encode(repeats.with_day(_read_days(last.days), of.terms.day)).decode()
                    if last
                    else first_days
                )
                rows[key] = key, days, of.id, digest_of(data)
            elif last and _read_days(last.days):
                rows[key] = key, last.days, last.list_id, _NO_DIGEST if last.digest is None else last.digest
            else:
                rows[key] = key, "[]", of.id, _NO_DIGEST
        for chunk in chunks([*rows.values()]):
            table, values = tx.table(chunk)
            tx.send(_SAVE.format(table), of.sender, tx.now, *values)


def of_key(tx: Tx, key: str) -> list[SentKey]:
    rows = tx.rows(
        "SELECT sender, key, succeeded_at, days, list_id, digest FROM sent_keys WHERE key = ? AND days <> '[]'",
        indexable(key),
    )
    return [SentKey(*row) for row in rows]


def prune_some(tx: Tx, age: float) -> int:
    """Forgets old keys that never had an effect, and so only served a resume. Returns how many."""
    old = f"SELECT key, sender FROM sent_keys WHERE days = '[]' AND succeeded_at <= ? LIMIT {_PRUNED_A_STEP}"
    return tx.run(f"DELETE FROM sent_keys WHERE (key, sender) IN ({old})", tx.now - age)


def has_any_to_prune(tx: Tx, age: float) -> bool:
    return bool(
        tx.value("SELECT 1 FROM sent_keys WHERE days = '[]' AND succeeded_at <= ? LIMIT 1", tx.now - age)
    )


def digest_of(data: str) -> int:
    return int.from_bytes(blake2b(data.encode(), digest_size=6).digest())


def _canonical(data: str) -> str:
    """The same for records that differ only in spacing, in the order of their fields, or in quotes around a number."""
    return dumps(loads(data, parse_int=str, parse_float=str), sort_keys=True)


def _sent(tx: Tx, sender: str, keys: Sequence[str]) -> dict[str, SentKey]:
    rows = tx.rows_among(
        "SELECT sender, key, succeeded_at, days, list_id, digest FROM sent_keys WHERE sender = ? AND key",
        keys,
        sender,
    )
    return {one.key: one for one in (SentKey(*row) for row in rows)}


def _supersede_failures(tx: Tx, of: RecordList, keys: Sequence[str]) -> None:
    """A key that is sent only once stands for one piece of work, so its new record replaces those that failed."""
    earlier = tx.rows_among(
        "SELECT i.id FROM items i CROSS JOIN lists l WHERE l.queue = i.queue AND l.kind = ? AND l.name = ? "
        "AND i.state = 'dead' AND i.fate IN ('failed', 'rejected') AND i.record_key",
        [indexable(key) for key in keys],
        of.kind,
        of.name,
    )
    states.move(tx, [id for (id,) in earlier], "dead", "superseded")


def _leave_out(tx: Tx, of: RecordList, refused: dict[int, Refusal]) -> None:
    alike: defaultdict[Refusal, list[int]] = defaultdict(list)
    for id, refusal in refused.items():
        alike[refusal].append(id)
    for refusal, ids in alike.items():
        # A run that is resumed counts what it has done before as its own.
        is_own = refusal.obstacle == "sent since" and of.kind == "batch" and not refusal.differs
        changes = "fate = ?, last_error = ?, finished_at = ?"
        states.move(
            tx, ids, "ready", "done", changes, None if is_own else refusal.fate, refusal.reason, tx.now
        )
