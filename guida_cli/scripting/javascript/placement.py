"""Which of a script's executions share a Node process, and which get their own.

A shared process may be killed at any time, so an execution is only there while that can cost it nothing. Either it may
start over, as a queue item may until it does something that cannot be repeated, or a replay is sure to continue it.
"""

from pathlib import Path
from typing import Any, Protocol, cast

from guida_cli.network.messages import SAFE_METHODS
from guida_cli.pages.downloads import names_a_url
from guida_cli.scripting.catalog import javascript_calls
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import SetupError
from guida_cli.scripting.javascript.node import NodeJob
from guida_cli.scripting.javascript.own_nodes import OwnNodes
from guida_cli.scripting.javascript.shared_nodes import SharedNodes
from guida_cli.scripting.traits import Does

_UNREPEATABLE = Does.HAVE_EFFECT | Does.TAKE_SERVER | Does.TAKE_ITEM | Does.WRITE_AT_ONCE
_MOST_MOVES = 8
_COST_OF_A_MOVE = 20
_MOST_CREDIT = 10 * _COST_OF_A_MOVE
_FORGIVEN_FOR_EACH = 0.05


class MovableJob(NodeJob, Protocol):
    item_id: int | None
    moves: int

    def rewind(self, *, is_shared: bool) -> None:
        """Readies it to go on in another process."""


def cannot_be_repeated(name: str, arguments: list[Any]) -> bool:
    """Whether a call may do something that must not be done twice. Arguments that make no sense count as such."""
    if name not in _WATCHED:
        return False
    if name == "workspace.writeFile":
        return any(isinstance(one, dict) and one.get("append") for one in arguments)
    if name == "dom.download":  # It may click.
        return not (arguments and isinstance(arguments[0], str) and names_a_url(arguments[0]))
    if name == "http.request":
        return not (arguments and str(arguments[0]).upper() in SAFE_METHODS)
    return name != "http.get"


_WATCHED = {
    name
    for name, call in javascript_calls().items()
    if call.traits & (_UNREPEATABLE | Does.SEND_REQUEST) or name in ("workspace.writeFile", "dom.download")
}


class Placement:
    def __init__(self, cwd: Path, setup: Any) -> None:
        self._own = OwnNodes(cwd, setup)
        self._shared = SharedNodes(cwd, setup, self._on_evicted)
        self._credit: float = _COST_OF_A_MOVE
        """Each execution that ends in a shared process earns one. A script in debt does not share for a while."""
        self._own_next_time: set[int | None] = set()

    def may_share(self, context: ExecutionContext) -> bool:
        if not context.own or context.intercept:
            return False
        if context.own.checkout.id in self._own_next_time:
            self._own_next_time.remove(context.own.checkout.id)
            return False
        if self._credit >= 0:
            return True
        self._credit += _FORGIVEN_FOR_EACH
        return False

    def submit(self, job: NodeJob, *, is_shared: bool) -> None:
        try:
            (self._shared if is_shared else self._own).submit(job)
        except SetupError as error:
            job.fail(error)

    def withdraw(self, job: NodeJob) -> None:
        if job.node:
            job.node.withdraw(job)
        else:
            self._own.forget(job)

    def move_to_own(self, job: MovableJob) -> None:
        self.withdraw(job)
        self._on_evicted(job, True)

    def note_shared_end(self) -> None:
        self._credit = min(self._credit + 1, _MOST_CREDIT)

    def note_start_over(self, job: MovableJob) -> None:
        """Its item would otherwise be moved, and start over, again."""
        self._own_next_time.add(job.item_id)

    def close(self) -> None:
        self._shared.close()
        self._own.close()

    def _on_evicted(self, evicted: NodeJob, is_its_doing: bool) -> None:
        job = cast(MovableJob, evicted)
        if is_its_doing:
            self._credit = max(self._credit - _COST_OF_A_MOVE, -_MOST_CREDIT // 2)
        is_shared = not is_its_doing and job.moves < _MOST_MOVES
        job.rewind(is_shared=is_shared)
        self.submit(job, is_shared=is_shared)
