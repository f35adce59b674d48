"""Tools for pools."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from guida_cli.mcp.replies import Page
from guida_cli.mcp.tool import RUNS, Paged, Queue, Tool, WaitSeconds, poll
from guida_cli.operations import launch
from guida_cli.operations.work import queues, workers
from guida_cli.operations.work.workers import PoolStatus
from guida_cli.operations.workspace import Workspace

AnyQueue = Annotated[str | None, Meta(description="A pool's queue. By default, all.")]


class AffectedPools(Struct, frozen=True):
    """The queues whose pools the call concerned."""

    queues: list[str]


class GetPoolStatus(Paged, frozen=True):
    """Each pool, running or not: its progress, what is left, and what it is waiting for.

    With `waitSeconds`, the answer comes as soon as the pools have run out of work, paused or stopped.
    `remaining` is exact only if `remainingKnown`.
    """

    queue: AnyQueue = None
    wait_seconds: WaitSeconds = 0

    def run(self, workspace: Workspace) -> Page[PoolStatus]:
        if self.queue is not None:
            queues.known(workspace, self.queue)

        def read() -> list[PoolStatus]:
            return [pool for pool in workers.status(workspace) if self.queue in (None, pool.queue)]

        return self.page_of_all(poll(read, lambda pools: not any(map(_is_busy, pools)), self.wait_seconds))


class StartPools(Tool, frozen=True):
    """Start declared pools in a background process, which outlives this server. Those that run already are left out."""

    effect = RUNS
    queues: Annotated[tuple[str, ...], Meta(description="The pools' queues. By default, all.")] = ()
    drain: Annotated[
        bool,
        Meta(description="End once nothing is eligible, delayed or in flight. If false, wait for new items."),
    ] = True

    def run(self, workspace: Workspace) -> launch.PoolsLaunched:
        return launch.pools(workspace, self.queues, drain=self.drain)


class RunOneItem(Tool, frozen=True):
    """Start on a declared pool's next eligible item, even if the pool is paused. get_task tells how it went."""

    effect = RUNS
    queue: Queue

    def run(self, workspace: Workspace) -> launch.ItemLaunched:
        return launch.one_item(workspace, self.queue)


class SteerPools(Tool, frozen=True):
    """Pause, resume or stop pools, wherever they run. Running items finish. A pause holds across restarts."""

    effect = RUNS
    action: Literal["pause", "resume", "stop"]
    queue: AnyQueue = None

    def run(self, workspace: Workspace) -> AffectedPools:
        workers.steerable(workspace, self.queue)
        if self.action == "stop":
            return AffectedPools(workers.stop(workspace, self.queue))
        return AffectedPools(workers.set_paused(workspace, self.queue, self.action == "pause"))


def _is_busy(pool: PoolStatus) -> bool:
    will_go_on = (
        pool.state in ("running", "waiting") and pool.eligible_remaining + pool.delayed_item_count > 0
    )
    return will_go_on or pool.in_flight_items > 0 or pool.state == "stopping"
