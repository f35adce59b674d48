"""A million rows in and out, and the cost of a checkout and a status on a million items beside a thousand."""

import sqlite3
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import report
from benchmarks.measure import BenchmarkError, measure
from benchmarks.workspace import Workspace, temporary_workspace
from guida_cli.formats.jsontext import dumps
from guida_cli.operations.work import workers
from guida_cli.operations.workspace import Workspace as Store
from guida_cli.store.results import results
from guida_cli.store.transaction import chunks
from guida_cli.store.work import checkouts, enqueue, holds, items, states

SMALL = 1000
SAMPLES = 300
OWN_WRITES = {
    "`queue.count`, then `enqueue`": "g.queue.count('next'); g.queue.enqueue('next', n, key=n)",
    "`store.put`, then `get`": "g.store.put('c', n, n); g.store.get('c', n)",
    "`store.put`, then `list` of ten": "g.store.put('c', n, n); g.store.list('c', limit=10, order='desc')",
}


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, default=1_000_000, help="default: %(default)s")


def run(options: Namespace) -> None:
    _imports(options.rows)
    _exports(options.rows)
    _depth(options.rows)
    _own_writes()


def _fields(n: int) -> dict[str, str]:
    url = f"https://shop{n % 50}.example/p/{n}"
    return {"id": str(n), "name": f"Name {n}", "email": f"u{n}@example.org", "zip": "01067", "url": url}


def _imports(count: int) -> None:
    rows = []
    with temporary_workspace() as source:
        file = source.write(
            "rows.csv",
            "".join(
                f"{','.join(row)}\n" for row in [_fields(0), *(_fields(n).values() for n in range(count))]
            ),
        )
        bare = _bare_insert_rate(source.path, count)
        for label, more in {
            "CSV": [],
            "CSV, `--key id --group-by host`": ["--key", "id", "--group-by", "host"],
        }.items():
            with temporary_workspace() as workspace:
                done = measure(
                    workspace.guida("enqueue", "q", "--file", file, "--json", *more), sample_every=0.25
                )
            if f'"added":{count},' not in done.stdout:
                raise BenchmarkError(f"The import said {done.stdout}")
            rate = count / done.seconds
            rows.append(
                {
                    "Import": label,
                    "Rows a second": f"{rate:,.0f}",
                    "Of bare SQLite": f"{rate / bare:.0%}",
                    "Memory": _mb(done.peak_bytes),
                }
            )
    report.print_table(
        f"Importing {count:,} rows of five fields (bare SQLite inserts {bare:,.0f} a second)", rows
    )


def _bare_insert_rate(folder: Path, count: int) -> float:
    payloads = [("q", str(_fields(n))) for n in range(count)]
    with closing(sqlite3.connect(folder / "bare.db")) as db:
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "CREATE TABLE items (id INTEGER PRIMARY KEY, queue TEXT, data TEXT); CREATE INDEX next ON items (queue, id)"
        )
        started = time.perf_counter()
        with db:
            db.executemany("INSERT INTO items (queue, data) VALUES (?, ?)", payloads)
        return count / (time.perf_counter() - started)


def _exports(count: int) -> None:
    rows = []
    with temporary_workspace() as workspace, closing(Store(workspace.path)) as store:
        for size in (count // 10, count):
            for chunk in chunks(range(size), 20_000):
                with store.db.write() as tx:
                    results.put_all(tx, [results.Put(str(size), str(n), dumps(_fields(n))) for n in chunk])
            for format in ("jsonl", "csv"):
                command = workspace.guida(
                    "store", "export", str(size), "-o", workspace.path / f"out.{format}"
                )
                done = measure(command, sample_every=0.1)
                rows.append(
                    {
                        "Export": f"{size:,} rows as {format}",
                        "Rows a second": f"{size / done.seconds:,.0f}",
                        "Memory": _mb(done.peak_bytes),
                    }
                )
    report.print_table("Exporting", rows)


def _depth(count: int) -> None:
    rows = []
    for state in ("ready", "done", "delayed", "held"):
        with temporary_workspace() as small, temporary_workspace() as large:
            probes = [_probes(workspace, state, size) for workspace, size in ((small, SMALL), (large, count))]
            row = {"Items": state}
            for name in probes[0]:
                # In turns, so that a busy moment falls on both sizes alike.
                turns = [
                    [probe[name]() for probe in probes] for _ in range(9 if "command" in name else SAMPLES)
                ]
                few, many = (median(times) for times in zip(*turns, strict=True))
                row[name] = f"{many * 1000:.2f} ms, {many / few:.2f}x"
            rows.append(row)
    report.print_table(
        f"With {count:,} items in one state at high priority, as a multiple of the time with {SMALL:,}", rows
    )


def _probes(workspace: Workspace, state: str, count: int) -> dict[str, Callable[[], float]]:
    workspace.write_json("queues.json", {"pools": [{"queue": "q", "script": "unused.py"}]})
    store = Store(workspace.path)
    with store.db.write() as tx:
        if state == "held":
            holds.set_on_group(tx, "q", "bulk", "to be measured")
        for chunk in chunks(range(count), 20_000):
            options = enqueue.Options(priority=9, delay=86400 * (state == "delayed"))
            enqueue.add(tx, "q", [states.NewItem('{"n":1}', group="bulk") for _ in chunk], options)
        if state == "done":
            for chunk in chunks(items.find(tx, items.Selection("q"), ["ready"])):
                states.move(tx, chunk, "ready", "running")
                states.move(tx, chunk, "running", "done")
    with store.db.write() as tx:
        enqueue.add(tx, "q", [states.NewItem("1") for _ in range(SAMPLES)], enqueue.Options())

    def check_out() -> None:
        with store.db.write() as tx:
            [taken] = checkouts.take(tx, "q", 1, checkouts.Claimant("benchmark", "worker", "unused.py"))
            states.move(tx, [taken.id], "running", "done")

    calls = {
        "Checkout": check_out,
        "Status": partial(workers.status, store),
        "`workers status` command": partial(measure, workspace.guida("workers", "status")),
    }
    return {name: partial(_seconds, call) for name, call in calls.items()}


def _own_writes() -> None:
    rows = [
        {"Each step": label} | {f"{steps:,} steps": _time_of_step(code, steps) for steps in (2000, 20_000)}
        for label, code in OWN_WRITES.items()
    ]
    report.print_table("One item that reads its own writes: the time of a step", rows)


def _time_of_step(code: str, steps: int) -> str:
    with temporary_workspace() as workspace:
        workspace.write(
            "work.py",
            f"import time\nasync def main(g):\n began = time.perf_counter()\n for n in range({steps}): {code}\n"
            " g.workspace.write_file('seconds', str(time.perf_counter() - began))\n g.queue.commit()\n",
        )
        workspace.write_json("queues.json", {"pools": [{"queue": "q", "script": "work.py"}]})
        measure(workspace.guida("enqueue", "q", "1"))
        measure(workspace.guida("workers", "start", "--drain"))
        return f"{float((workspace.path / 'seconds').read_text()) / steps * 1000:.2f} ms"


def _seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def _mb(size: int) -> str:
    return f"{size / 1e6:.0f} MB"
