"""Huey on SQLite with fsync. Arguments: items, workers, and `thread` or `process`. Prints its seconds."""

import logging
import sys
import time

from huey import SqliteHuey

ITEMS, WORKERS, KIND = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]

huey = SqliteHuey(filename="huey.db", fsync=True, timeout=600)


@huey.task()
def double(n):
    return {"double": 2 * n}


if __name__ == "__main__":
    logging.disable()
    results = [double(n) for n in range(ITEMS)]
    huey.storage.close()
    consumer = huey.create_consumer(
        workers=WORKERS, worker_type=KIND, periodic=False, check_worker_health=False
    )
    started = time.perf_counter()
    consumer.start()
    while huey.storage.sql("SELECT 1 FROM task LIMIT 1", results=True):
        time.sleep(0.02)
    print(time.perf_counter() - started)
    consumer.stop(graceful=True)
    assert [result.get() for result in results] == [{"double": 2 * n} for n in range(ITEMS)]
