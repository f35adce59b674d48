"""Who waits for whom, among the tasks that have asked to lock stored keys."""

from collections.abc import Iterable

from msgspec import Struct


class LockRequest(Struct, frozen=True):
    """A task's request for the lock on one name. The lowest id has the lock."""

    id: int
    name: str
    task_id: int
    revoke_after: float


class LockTable:
    """All requests at one moment."""

    def __init__(self, in_order: Iterable[LockRequest]) -> None:
        self._table: dict[str, list[LockRequest]] = {}
        self._places: dict[int, dict[str, int]] = {}
        for request in in_order:
            waiters = self._table.setdefault(request.name, [])
            self._places.setdefault(request.task_id, {})[request.name] = len(waiters)
            waiters.append(request)

    def places(self, task_id: int) -> dict[str, int]:
        """How many requests are ahead of each of the task's."""
        return self._places.get(task_id, {})

    def holder(self, name: str) -> int | None:
        """The task that has the lock."""
        return self._table[name][0].task_id if name in self._table else None

    def blockers(self, task_id: int) -> list[LockRequest]:
        """The requests that have the locks for which the task waits."""
        return [self._table[name][0] for name, place in self.places(task_id).items() if place]

    def deadlock(self, task_id: int) -> set[int]:
        """The tasks that this one waits for and that wait for it, however indirectly. Empty if there are none."""
        awaited = self._awaited_by(task_id)
        return {one for one in awaited if task_id in self._awaited_by(one)} if task_id in awaited else set()

    def _awaited_by(self, task_id: int) -> set[int]:
        found, unvisited = set[int](), [task_id]
        while unvisited:
            new = {request.task_id for request in self.blockers(unvisited.pop())} - found
            found |= new
            unvisited += new
        return found


def seconds_before_leaving(task_id: int, deadlock: set[int], can_rerun: bool) -> float:
    """How long a task leaves it to the others to end a deadlock.

    Those that can run again go first. The oldest goes last, so that one of them always gets on.
    """
    if can_rerun:
        return 0.5 if task_id == min(deadlock) else 0
    return 1 if task_id == max(deadlock) else float("inf")
