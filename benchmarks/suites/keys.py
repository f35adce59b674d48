"""What keeping keyed records costs a batch and a dispatch, and how long `guida find` takes among a million of them."""

import json
import random
from argparse import ArgumentParser, Namespace
from contextlib import closing
from statistics import median

from benchmarks import report
from benchmarks.measure import BenchmarkError, measure
from benchmarks.workspace import Workspace, temporary_workspace
from guida_cli.operations.workspace import Workspace as Store
from tests.postgres import Postgres

ROUNDS = 3
CONSUMER = 'async def main(g):\n    return {"receipt": g.input["id"]}\n'
DISPATCHED = 5000
DISPATCHER = """[dispatchers.d]
source = "list.csv"
child = "c.py"
key = "id"
once = "ever"
block = 200
pause = "10ms"
rules = "manual"
"""


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--records", type=int, default=1_000_000, help="for `find` (default: %(default)s)")
    parser.add_argument("--only", choices=["batch", "dispatch", "find"])


def run(options: Namespace) -> None:
    with closing(Postgres()) as server:

        def store(name: str) -> dict[str, str]:
            return {"GUIDA_DATABASE_URL": server.new_database()} if name == "PostgreSQL" else {}

        rows = []
        for name in ("SQLite", "PostgreSQL") if options.only in (None, "batch") else ():
            size = options.records // 10
            plain, keyed = zip(
                *([_rate(size, key, store(name)) for key in (False, True)] for _ in range(ROUNDS)),
                strict=True,
            )
            rates = {"No key": f"{median(plain):,.0f}", "Keyed": f"{median(keyed):,.0f}"}
            rows.append({"Store": name, **rates, "Ratio": f"{median(keyed) / median(plain):.2f}x"})
        if rows:
            report.print_table(
                f"Records a second, whole command, with keys in random order; the median of {ROUNDS}", rows
            )
        if options.only in (None, "dispatch"):
            _remembered(options.records)
        if options.only in (None, "find"):
            rows = [
                {"Store": name, **_finding(options.records, store(name))} for name in ("SQLite", "PostgreSQL")
            ]
            report.print_table(
                f"With {options.records:,} each of keyed records and items; the median of 15", rows
            )


def _remembered(keys: int) -> None:
    few, many = (_dispatch_rate(number) for number in (0, keys))
    report.print_text(
        f"A dispatch of {DISPATCHED:,} new keys on SQLite, whole command, the median of {ROUNDS}: {few:,.0f} a second "
        f"for a new dispatcher, and {many:,.0f} for one that remembers {keys:,} keys ({many / few:.2f}x)."
    )


def _dispatch_rate(remembered: int) -> float:
    """The new keys lie scattered among the old ones."""
    with temporary_workspace() as workspace:
        workspace.write("c.py", CONSUMER)
        workspace.write("schedules.toml", DISPATCHER)
        with closing(Store(workspace.path)) as store, store.db.write() as tx:
            tx.run_many(
                "INSERT INTO sent_keys VALUES ('dispatch d', ?, 1, '[[1,1]]', 'd-0', 0)",
                ([f"order-{n}"] for n in range(remembered)),
            )
        seconds = []
        for round in range(ROUNDS):
            numbers = random.Random(round).sample(range(1_000_000), DISPATCHED)
            workspace.write("list.csv", "id\n" + "".join(f"order-{n}-{round}\n" for n in numbers))
            measured = measure(workspace.guida("dispatch", "start", "d", "--json"))
            if json.loads(measured.stdout)["succeeded"] != DISPATCHED:
                raise BenchmarkError(f"the dispatch reported {measured.stdout}")
            seconds.append(measured.seconds)
    return DISPATCHED / median(seconds)


def _run_batch(workspace: Workspace, records: int, keyed: bool, env: dict[str, str]) -> float:
    numbers = random.Random(1).sample(range(records), records)
    workspace.write("c.py", CONSUMER)
    workspace.write("list.csv", "id,email\n" + "".join(f"order-{n},{n}@example.com\n" for n in numbers))
    workspace.write(
        "schedules.toml", '[tasks.b.batch]\nsource = "list.csv"\nconsumer = "c.py"\n' + 'key = "id"' * keyed
    )
    measured = measure(workspace.guida("batch", "run", "b", "--json"), env=env)
    if json.loads(measured.stdout)["succeeded"] != records:
        raise BenchmarkError(f"the batch reported {measured.stdout}")
    return measured.seconds


def _rate(records: int, keyed: bool, env: dict[str, str]) -> float:
    with temporary_workspace() as workspace:
        return records / _run_batch(workspace, records, keyed, env)


def _finding(records: int, env: dict[str, str]) -> dict[str, str]:
    with temporary_workspace() as workspace:
        _run_batch(workspace, records, True, env)
        measure(
            workspace.guida("enqueue", "q", "--file", workspace.path / "list.csv", "--key", "id"), env=env
        )
        found, bare = [], []
        for number in range(15):
            measured = measure(workspace.guida("find", f"order-{number * records // 15}", "--json"), env=env)
            if {event["place"] for event in json.loads(measured.stdout)["events"]} != {"batch", "queue"}:
                raise BenchmarkError(f"`find` answered {measured.stdout}")
            found.append(measured.seconds)
            bare.append(measure(workspace.guida("queue", "list", "--json"), env=env).seconds)
    return {"`find`": f"{median(found) * 1000:.0f} ms", "`queue list`": f"{median(bare) * 1000:.0f} ms"}
