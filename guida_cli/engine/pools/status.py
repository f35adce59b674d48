"""Writes a pool's throughput and its reason for waiting to the store, for `guida workers status`."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from guida_cli.engine.pools.queue_work import QueueWork
from guida_cli.engine.runtime.committer import Committer
from guida_cli.operations.work.summary import Totals
from guida_cli.rules.crawls.page_kinds import Rendering
from guida_cli.store.work import pools

_REPORT_SECONDS = 0.5
_THROUGHPUT_SECONDS = 60


async def report(
    committer: Committer,
    pool_id: int,
    work: QueueWork,
    totals: Totals,
    rendering: Callable[[], Rendering | None],
    on_host_trouble: Callable[[str | None], None],
) -> None:
    """Goes on until it is cancelled. It also probes the hosts that are down."""
    samples = deque([(time.monotonic(), 0)], maxlen=int(_THROUGHPUT_SECONDS / _REPORT_SECONDS))
    throttle = work.throttle
    reported: tuple[float, str | None] = (0.0, None)
    while True:
        await asyncio.sleep(_REPORT_SECONDS)
        samples.append((time.monotonic(), totals.done + totals.dead))
        # Time before the first item ended says nothing of the pace, as when the pool had no work.
        while len(samples) > 2 and samples[1][1] == samples[0][1] and not throttle.has_work.is_set():
            samples.popleft()
        (since, before), (until, finished) = samples[0], samples[-1]
        throttle.host_waits.probe(throttle.gate)
        limited, trouble = work.group.meter.waiting_reason(), throttle.gate.trouble
        on_host_trouble(limited or (trouble.reason if trouble else None))
        throughput, reason = (
            round((finished - before) / (until - since) * 60, 1),
            limited or throttle.waiting_reason,
        )
        if (throughput, reason) != reported:
            reported = throughput, reason
            await committer.write(
                partial(pools.report, id=pool_id, throughput=throughput, waiting_reason=reason)
            )
            if so_far := rendering():
                await committer.write(partial(pools.report_rendering, id=pool_id, rendering=so_far))
