"""Several processes on one PostgreSQL: beside pgqueuer, scaling out, and through failures."""

import json
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from statistics import median

import psycopg

from benchmarks import report
from benchmarks.contenders.items import FOLDER
from benchmarks.distance import Talk, at_a_distance
from benchmarks.measure import BenchmarkError, measure
from benchmarks.peers import python_peer
from benchmarks.trivial import TrivialQueue
from benchmarks.workspace import temporary_workspace
from tests.postgres import Postgres

WORKERS = 32
_ONE_BY_ONE = {"url": "http://127.0.0.1/"}
"""An item that names a host is never claimed ahead. The script does not request it."""
_STEADY_RATE = """SELECT (COUNT(*) / (MAX(finished_at) - MIN(started_at)))::float8
    FROM guida.tasks WHERE status = 'succeeded'"""


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--items", type=int, default=100_000, help="for the failures (default: %(default)s)")


def run(options: Namespace) -> None:
    with closing(Postgres()) as server:
        version = _ask(server.url("postgres"), "SHOW server_version").split()[0]
        report.print_text(f"PostgreSQL {version} on loopback, with its default settings, on the same cores.")
        _beside_pgqueuer(server, options.items)
        _round_trips(server)
        _scaling(server, "Items that wait 100 ms, 8 workers a process", 8, 600, wait=100)
        _scaling(server, "Trivial items, one worker a process", 1, 10_000)
        _scaling(server, "The same with a transaction each", 1, 1500, **_ONE_BY_ONE)
        with _queue(server) as queue:
            delays = queue.pickup_seconds(50)
        report.print_text(
            f"An idle worker picks up a new item in {median(delays) * 1000:.0f} ms at the median, and "
            f"{delays[-1] * 1000:.0f} ms at worst, over {len(delays)} items."
        )
        _failures(server, options.items)


@contextmanager
def _queue(server: Postgres) -> Iterator[TrivialQueue]:
    with temporary_workspace() as workspace:
        yield TrivialQueue(workspace, {"GUIDA_DATABASE_URL": server.new_database()})


def _ask(url: str, sql: str):
    with psycopg.connect(url) as connection:
        return connection.execute(sql).fetchone()[0]


def _beside_pgqueuer(server: Postgres, items: int) -> None:
    peer = python_peer("pgqueuer")
    command = [
        peer.interpreter,
        FOLDER / "pgqueuer_queue.py",
        server.new_database(),
        str(items),
        str(WORKERS),
    ]
    theirs = items / float(measure(command).stdout)
    with _queue(server) as queue:
        queue.declare("guida_script.py", WORKERS)
        queue.fill(items)
        ours = items / queue.guida("workers", "start", "--drain").seconds
        queue.check(items)
    rates = {f"pgqueuer {peer.version}, worker loop only, no result": theirs, "guida, whole command": ours}
    rows = [
        {"Contender": name, "Items a second": f"{r:,.0f}", "Ratio": f"{r / theirs:.2f}x"}
        for name, r in rates.items()
    ]
    report.print_table(f"{items:,} trivial items, one process, {WORKERS} workers", rows)


def _round_trips(server: Postgres) -> None:
    heard: list[Talk] = []
    with at_a_distance(server.port, 0.002, heard) as port, _queue(server) as queue:
        queue.declare("guida_script.py", 1)
        queue.fill(300, **_ONE_BY_ONE)
        url = queue.env["GUIDA_DATABASE_URL"].replace(f":{server.port}/", f":{port}/")
        TrivialQueue(queue.workspace, {"GUIDA_DATABASE_URL": url}).guida("workers", "start", "--drain")
        queue.check(300)
    trips = [0]
    for talk in heard:
        for before, packet in pairwise(talk):
            if packet and b"BEGIN" in packet:
                trips.append(0)
            trips[-1] += bool(packet and not before)
    report.print_text(
        f"A transaction that saves one item and claims the next takes {median(trips):.0f} round trips: "
        f"the median of {len(trips)}, counted by a relay."
    )


def _scaling(server: Postgres, title: str, workers: int, items_a_process: int, **fields: object) -> None:
    rates = {}
    for processes in (1, 4):
        with _queue(server) as queue:
            items = processes * items_a_process
            queue.declare("guida_script.py", workers)
            queue.fill(items, **fields)
            _await_all([queue.start("--drain") for _ in range(processes)])
            queue.check(items)
            rates[processes] = _ask(queue.env["GUIDA_DATABASE_URL"], _STEADY_RATE)
    rows = [
        {"Processes": str(n), "Items a second": f"{r:,.1f}", "Ratio": f"{r / rates[1]:.2f}x"}
        for n, r in rates.items()
    ]
    report.print_table(title, rows)


def _failures(server: Postgres, items: int) -> None:
    with _queue(server) as queue:
        queue.declare("guida_script.py", WORKERS)
        queue.fill(items)
        url = queue.env["GUIDA_DATABASE_URL"]

        def await_done(share: float) -> None:
            while _ask(url, "SELECT done FROM guida.queues") < share * items:
                time.sleep(0.05)

        started = time.perf_counter()
        killed, *survivors = (queue.start("--drain") for _ in range(4))
        await_done(0.3)
        killed.kill()
        killed.wait()
        await_done(0.5)
        server.stop()
        server.start()
        _await_all(survivors)
        seconds = time.perf_counter() - started
        queue.check(items)
        landed = _ask(url, "SELECT COUNT(*) FROM guida.tasks WHERE status = 'succeeded'")
        rewritten = _ask(url, "SELECT COUNT(*) FROM guida.results WHERE created_at <> updated_at")
        [counts] = json.loads(queue.guida("queue", "list", "--json").stdout)
        if (landed, counts["done"], rewritten) != (items, items, 0):
            raise BenchmarkError(
                f"{landed} attempts landed and {rewritten} results were written twice: {counts}"
            )
    report.print_text(
        f"Four processes on {items:,} items, with one killed and the server crashed and restarted midway: "
        f"each result landed exactly once, in {seconds:.1f} s ({items / seconds:,.0f} a second)."
    )


def _await_all(processes) -> None:
    if any(codes := [process.wait() for process in processes]):
        raise BenchmarkError(f"guida exited with {codes}.")
