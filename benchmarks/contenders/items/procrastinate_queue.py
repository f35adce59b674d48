"""Procrastinate, which stores no results. Arguments: a URL, items and concurrency. Prints its seconds."""

import asyncio
import logging
import sys
import time

from procrastinate import App, PsycopgConnector

URL, ITEMS, WORKERS = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])

app = App(connector=PsycopgConnector(conninfo=URL, min_size=4, max_size=10))
results = {}


@app.task(name="double")
async def double(n):
    results[n] = 2 * n


async def main():
    logging.disable()
    async with app.open_async():
        await app.schema_manager.apply_schema_async()
        await double.batch_defer_async(*({"n": n} for n in range(ITEMS)))
        await app.connector.execute_query_async("ANALYZE")
        started = time.perf_counter()
        await app.run_worker_async(concurrency=WORKERS, wait=False, listen_notify=False)
        print(time.perf_counter() - started)
    assert results == {n: 2 * n for n in range(ITEMS)}


asyncio.run(main())
