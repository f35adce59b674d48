"""pgqueuer on asyncpg, which stores no results. Arguments: a URL, items and the batch size. Prints its seconds."""

import sys
import time

import asyncpg
import uvloop
from pgqueuer import QueueManager
from pgqueuer.db import AsyncpgDriver
from pgqueuer.queries import Queries
from pgqueuer.types import QueueExecutionMode

URL, ITEMS, BATCH = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])


async def main():
    connection = await asyncpg.connect(URL)
    queries = Queries(AsyncpgDriver(connection))
    await queries.install()
    await queries.enqueue(["double"] * ITEMS, [str(n).encode() for n in range(ITEMS)], [0] * ITEMS)
    await connection.execute("ANALYZE")
    manager, results = QueueManager(queries), {}

    @manager.entrypoint("double")
    async def double(job):
        results[int(job.payload)] = 2 * int(job.payload)

    started = time.perf_counter()
    await manager.run(batch_size=BATCH, mode=QueueExecutionMode.drain)
    print(time.perf_counter() - started)
    assert results == {n: 2 * n for n in range(ITEMS)}


uvloop.run(main())
