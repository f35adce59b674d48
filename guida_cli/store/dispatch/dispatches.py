"""Dispatches, their states, and the emergency brake.

    loading ─▶ running ◀─▶ paused        running ─▶ completed
       │        ▲  │         │
       ▼        │  ▼         │
     failed    stopped ◀─────┘           stopped ─▶ discarded

A dispatcher has one open dispatch at most. Whichever process a dispatch names launches its children.
"""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from guida_cli.config.dispatch import DispatcherConfig
from guida_cli.config.validation import convert
from guida_cli.rules.dispatch.profiles import StartingPace
from guida_cli.rules.work.repeats import Terms
from guida_cli.store.alerts import dispatch_alerts
from guida_cli.store.transaction import Tx, conditions, page
from guida_cli.store.work import lists

State = Literal["loading", "running", "paused", "stopped", "completed", "discarded", "failed"]
Pauser = Literal["operator", "regulator"]

UNDER_WAY: tuple[State, ...] = ("running", "paused")
_ENDED = ("completed", "discarded", "failed")
_SUSPENDED = "dispatches suspended"
_ORPHANED = "process_id IS NOT NULL AND process_id NOT IN (SELECT id FROM processes)"


class Dispatch(Struct, frozen=True):
    id: str
    dispatcher: str
    config_text: str
    state: State
    reason: str | None
    process_id: str | None
    correlation_id: str | None
    block: int
    base_rate: float
    percent: int
    percent_limit: int | None
    paused_by: Pauser | None
    pause_until: float | None
    started_at: float
    finished_at: float | None
    counts: lists.ListCounts

    @property
    def config(self) -> DispatcherConfig:
        return convert(msgspec.json.decode(self.config_text), DispatcherConfig, f"the dispatch {self.id}")

    @property
    def rate(self) -> float:
        """Children a second."""
        return self.base_rate * self.percent / 100


class NewDispatch(Struct, frozen=True):
    id: str
    dispatcher: str
    config: DispatcherConfig
    starting_pace: StartingPace
    process_id: str | None
    correlation_id: str | None
    terms: Terms

    @property
    def records(self) -> lists.RecordList:
        return lists.RecordList(self.id, "dispatch", self.dispatcher, bool(self.config.key), self.terms)


_FIELDS = Dispatch.__struct_fields__[:-1]
_COLUMNS = ", ".join(f"d.{name}" for name in _FIELDS).replace("config_text", "config")


def stored_config(config: DispatcherConfig) -> str:
    stored = msgspec.structs.replace(config, browser=config.browser.without_credentials())
    return msgspec.json.encode(stored, enc_hook=float).decode()


def create(tx: Tx, new: NewDispatch, *, failure: str | None = None) -> None:
    """Adds a dispatch as `loading`, or as `failed` if there is a `failure`."""
    tx.run(
        """INSERT INTO dispatches (id, dispatcher, config, state, reason, process_id, correlation_id,
               block, base_rate, percent, started_at, finished_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        new.id,
        new.dispatcher,
        stored_config(new.config),
        "failed" if failure else "loading",
        failure,
        None if failure else new.process_id,
        new.correlation_id,
        new.starting_pace.block,
        new.starting_pace.base_rate,
        new.starting_pace.percent,
        tx.now,
        tx.now if failure else None,
    )
    lists.create(tx, new.records)


def get(tx: Tx, id: str) -> Dispatch | None:
    return next(iter(_select(tx, "d.id = ?", id)), None)


def locked(tx: Tx, id: str) -> Dispatch:
    """Locks a dispatch until the transaction ends, and returns it. Every change to a dispatch starts here."""
    tx.lock(f"dispatch {id}")
    return _select(tx, "d.id = ?", id)[0]


def open_ones(tx: Tx) -> list[Dispatch]:
    return _select(tx, "finished_at IS NULL")


def redos_of(tx: Tx, dispatch: Dispatch) -> list[Dispatch]:
    return _select(
        tx, "dispatcher = ? AND correlation_id = ? ORDER BY started_at", dispatch.dispatcher, dispatch.id
    )


def names(tx: Tx) -> list[str]:
    """The dispatchers that have ever had a dispatch."""
    return tx.column("SELECT DISTINCT dispatcher FROM dispatches ORDER BY dispatcher")


def latest(tx: Tx, dispatcher: str | None, limit: int | None) -> list[Dispatch]:
    """Lists dispatches: the open ones first, then the newest."""
    where, values = conditions({"dispatcher = ?": dispatcher})
    return _select(tx, f"{where} ORDER BY finished_at IS NOT NULL, started_at DESC {page(limit)}", *values)


def change(tx: Tx, id: str, **columns: Any) -> None:
    settings = ", ".join(f"{name} = ?" for name in columns)
    tx.run(f"UPDATE dispatches SET {settings} WHERE id = ?", *columns.values(), id)


def move(tx: Tx, id: str, state: State, reason: str | None) -> None:
    finished_at = tx.now if state in _ENDED else None
    change(tx, id, state=state, reason=reason, finished_at=finished_at, paused_by=None, pause_until=None)


def halt(tx: Tx, dispatch: Dispatch, reason: str) -> None:
    """Stops a dispatch that nobody has asked to stop, and raises an alert."""
    move(tx, dispatch.id, "stopped", reason)
    dispatch_alerts.note_end(tx, dispatch.id, dispatch.dispatcher)


def pause(tx: Tx, dispatch: Dispatch, by: Pauser, reason: str) -> None:
    until = tx.now + dispatch.config.pause_timeout
    change(tx, dispatch.id, state="paused", reason=reason, paused_by=by, pause_until=until)


def abandon_loading(tx: Tx, id: str, reason: str) -> None:
    if (dispatch := locked(tx, id)).state == "loading":
        lists.empty(tx, id)
        move(tx, id, "failed", reason)
        change(tx, id, process_id=None)
        dispatch_alerts.note_end(tx, id, dispatch.dispatcher)


def adopt(tx: Tx, id: str, process_id: str) -> None:
    dispatch = locked(tx, id)
    if dispatch.state in UNDER_WAY and dispatch.process_id is None:
        change(tx, id, process_id=process_id)


def release(tx: Tx, id: str, *, has_died: bool = False) -> None:
    """Detaches a dispatch from its process, and completes it if no record is left."""
    dispatch = locked(tx, id)
    change(tx, id, process_id=None)
    is_complete = not (dispatch.counts.left or dispatch.counts.running)
    if dispatch.finished_at is None and is_complete:
        move(tx, id, "completed", None)
    if dispatch.state in UNDER_WAY and (is_complete or has_died):
        dispatch_alerts.note_end(tx, id, dispatch.dispatcher, interrupted=has_died)


def needing_recovery(tx: Tx) -> list[str]:
    """Lists the dispatches whose process has died, or whose pause has timed out."""
    return tx.column(
        f"SELECT id FROM dispatches WHERE finished_at IS NULL AND ({_ORPHANED} OR pause_until <= ?) ORDER BY id",
        tx.now,
    )


def recover(tx: Tx) -> None:
    for id in needing_recovery(tx):
        dispatch = locked(tx, id)
        if dispatch.pause_until and dispatch.pause_until <= tx.now:
            halt(tx, dispatch, f"its pause timed out ({dispatch.reason})")
        if tx.value(f"SELECT 1 FROM dispatches WHERE id = ? AND {_ORPHANED}", id):
            abandon_loading(tx, id, "its process died before the list was read; no child had started")
            release(tx, id, has_died=True)


def suspended(tx: Tx) -> bool:
    return bool(tx.value("SELECT 1 FROM meta WHERE name = ?", _SUSPENDED))


def set_suspended(tx: Tx, on: bool) -> None:
    # Waits for launches that are in progress, so that none follows the brake.
    for id in sorted(dispatch.id for dispatch in open_ones(tx)):
        locked(tx, id)
    if on:
        tx.run("INSERT INTO meta (name, value) VALUES (?, '') ON CONFLICT DO NOTHING", _SUSPENDED)
    else:
        tx.run("DELETE FROM meta WHERE name = ?", _SUSPENDED)


def _select(tx: Tx, where: str, *parameters: Any) -> list[Dispatch]:
    tx.counters.save()
    rows = tx.rows(
        f"SELECT {_COLUMNS}, {lists.COUNTS} FROM dispatches d JOIN lists l ON l.id = d.id "
        f"JOIN queues q ON q.name = l.queue WHERE {where}",
        *parameters,
    )
    return [Dispatch(*row[: len(_FIELDS)], counts=lists.ListCounts(*row[len(_FIELDS) :])) for row in rows]  # type: ignore[misc]
