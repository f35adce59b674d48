"""Keeps the counts in `queues` and the heads of `lanes` true, with one update for a whole transaction."""

from collections import defaultdict
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from guida_cli.store.transaction import Tx

STATES = ("ready", "delayed", "held", "running", "done", "dead", "superseded")
_COUNT_OF_FATE = {
    "rejected": "rejected",
    "unknown": "unknown",
    **dict.fromkeys(("skipped", "differs", "blocked"), "skipped"),
}
_COUNTS = (*STATES, "committed", "rejected", "unknown", "skipped")

_ADD_TO_QUEUE = f"""
    INSERT INTO queues (name, {", ".join(_COUNTS)}) VALUES (?{", ?" * len(_COUNTS)})
    ON CONFLICT (name) DO UPDATE SET {", ".join(f"{c} = queues.{c} + excluded.{c}" for c in _COUNTS)}"""
_ADD_TO_LANE = """
    INSERT INTO lanes (queue, group_key, ready, served_at) VALUES (?, ?, ?, ?)
    ON CONFLICT (queue, group_key) DO UPDATE SET ready = lanes.ready + excluded.ready"""
_FIND_HEAD = """
    UPDATE lanes SET (head_id, head_priority) = (
        SELECT id, priority FROM items
        WHERE state = 'ready' AND queue = lanes.queue AND group_key = lanes.group_key
        ORDER BY priority DESC, id LIMIT 1
    ) WHERE queue = ? AND group_key = ?"""
_DELETE_IF_EMPTY = "DELETE FROM lanes WHERE queue = ? AND group_key = ? AND ready = 0 AND cool_until IS NULL"


class Counters:
    def __init__(self, tx: "Tx") -> None:
        self._tx = tx
        self._queues: dict[str, dict[str, int]] = defaultdict(lambda: dict.fromkeys(_COUNTS, 0))
        self._lanes: dict[tuple[str, str], int] = defaultdict(int)
        self._changes_seen = self._work_added = False

    @property
    def only_used_work_up(self) -> bool:
        """Items were checked out or finished, and none came to wait. No other process needs waking."""
        return self._changes_seen and not self._work_added

    def lock(self) -> None:
        """Whoever adds items, or changes lanes or counts, takes this first. One lock cannot deadlock."""
        self._tx.lock("queues")

    def add(self, queue: str, group: str, state: str, change: int, fate: str | None = None) -> None:
        """A finished item is counted under its state, and under its `fate` too."""
        self._queues[queue][state] += change
        if fate in _COUNT_OF_FATE:
            self._queues[queue][_COUNT_OF_FATE[fate]] += change
        self._changes_seen = True
        self._work_added |= change > 0 and state in ("ready", "delayed", "held")
        if state == "ready":
            self._lanes[queue, group] += change
        elif state == "done" and change > 0:
            self._queues[queue]["committed"] += change

    def save_lanes(self) -> None:
        if self._lanes:
            self.lock()
            lanes = sorted(self._lanes)
            self._tx.run_many(_ADD_TO_LANE, [(*lane, self._lanes[lane], self._tx.now) for lane in lanes])
            self._tx.run_many(_FIND_HEAD, lanes)
            # A queue has only one lane for items with no group, which is not worth a statement each time.
            if drawn_on := [lane for lane in lanes if lane[1] and self._lanes[lane] <= 0]:
                self._tx.run_many(_DELETE_IF_EMPTY, drawn_on)
            self._lanes.clear()

    def save(self) -> None:
        self.save_lanes()
        for queue in sorted(self._queues):
            self.lock()
            self._tx.send(_ADD_TO_QUEUE, queue, *self._queues.pop(queue).values())
