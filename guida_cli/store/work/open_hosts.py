"""Chooses items by their hosts, when those that are next in line are for hosts that can take no work."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Protocol

from guida_cli.store.transaction import Tx, chunks, marks
from guida_cli.store.work.lanes import Candidate, DequeueOrder, by_urgency

_HOSTS_A_PAGE = 128
_READY = "FROM items WHERE state = 'ready' AND host <> '' AND queue = ?"
# It jumps through the index from host to host, however many items each has.
_HOSTS_AFTER = f"""WITH RECURSIVE hosts_after (name) AS (
        SELECT MIN(host) {_READY} AND host > ?
        UNION ALL SELECT (SELECT MIN(host) {_READY} AND host > name) FROM hosts_after WHERE name IS NOT NULL
    ) SELECT name FROM hosts_after WHERE name IS NOT NULL LIMIT {_HOSTS_A_PAGE}"""
_FRONT = (
    f"SELECT id, priority, crashes, group_key, host {_READY} AND host = ? ORDER BY priority DESC, id LIMIT ?"
)


class HostRoom(Protocol):
    last_host: str
    """Where the previous search ended, so that the hosts get their turns."""

    def room_at(self, host: str) -> int:
        """How many more of its items may start now."""


def choose(
    tx: Tx, queue: str, next_up: list[Candidate], wanted: int, order: DequeueOrder, hosts: HostRoom
) -> list[Candidate]:
    """Keeps those of `next_up` whose hosts have room, and takes other hosts' items in place of the rest."""
    chosen: dict[int, Candidate] = {}
    at_host, in_group = Counter[str](), Counter[str]()

    def offer(rows: Sequence[Candidate]) -> None:
        for row in rows:
            id, group, host = row.id, row.group, row.host
            is_free = id not in chosen and not (order.cooldown and group and in_group[group])
            if is_free and len(chosen) < wanted and (not host or at_host[host] < hosts.room_at(host)):
                chosen[id] = row
                at_host[host] += 1
                in_group[group] += 1

    offer(next_up)
    if len(chosen) == len(next_up):
        return next_up
    others = (host for host in _in_turn(tx, queue, hosts.last_host) if at_host[host] < hosts.room_at(host))
    while len(chosen) < wanted and (some := list(islice(others, wanted - len(chosen)))):
        hosts.last_host = some[-1]
        most = wanted - len(chosen) - len(some) + 1
        offer(_fronts(tx, queue, {host: at_host[host] + most for host in some}))
    return list(chosen.values())


def _in_turn(tx: Tx, queue: str, last: str) -> Iterator[str]:
    """Each host that has a ready item, once, beginning after `last`."""
    seen: set[str] = set()
    for after in dict.fromkeys([last, ""]):
        while True:
            page = tx.column(_HOSTS_AFTER, queue, after, queue)
            yield from (fresh := [host for host in page if host not in seen])
            if len(fresh) < _HOSTS_A_PAGE:
                break
            seen.update(page)
            after = page[-1]
        seen.update(page)


def _fronts(tx: Tx, queue: str, counts: dict[str, int]) -> list[Candidate]:
    """Each host's first items, unless their group is cooling. Every host's first is ahead of any host's second."""
    rows: list[Candidate] = []
    for some in chunks(list(counts.items()), _HOSTS_A_PAGE):
        found = tx.rows(
            " UNION ALL ".join([f"SELECT * FROM ({_FRONT} {tx.skip_locked}) AS front"] * len(some)),
            *[value for host, count in some for value in (queue, host, count)],
        )
        rows += [Candidate(*row) for row in found]
    cooling = {
        group
        for groups in chunks(list({row.group for row in rows} - {""}))
        for group in tx.column(
            f"SELECT group_key FROM lanes WHERE queue = ? AND group_key IN ({marks(groups)}) "
            "AND cool_until IS NOT NULL",
            queue,
            *groups,
        )
    }
    ahead, ranked = Counter[str](), []
    for row in sorted(rows, key=by_urgency):
        ahead[row.host] += 1
        ranked.append((ahead[row.host], row))
    return [row for _, row in sorted(ranked, key=lambda one: one[0]) if row.group not in cooling]
