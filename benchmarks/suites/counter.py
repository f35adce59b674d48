"""Items that all update one counter, beside items that each store a result of their own."""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from statistics import median

from benchmarks import report
from benchmarks.measure import BenchmarkError
from benchmarks.trivial import TrivialQueue
from benchmarks.workspace import temporary_workspace
from tests.postgres import Postgres

WORKERS = 8
OWN_KEYS = "A key each"
STEPS = {
    OWN_KEYS: ('g.store.put("n", g.input["n"], 1)',) * 2,
    "increment": ('g.store.increment("n", "all")',) * 2,
    "get and put": (
        'seen = g.store.get("n", "all"); g.store.put("n", "all", (seen.data if seen else 0) + 1)',
        'g.store.put("n", "all", (g.store.get("n", "all")?.data ?? 0) + 1)',
    ),
}
SCRIPTS = {
    "count.py": "async def main(g):\n    {0}\n    g.queue.commit()",
    "count.js": "function main() {{ {1}; g.queue.commit(); }}",
}


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--items", type=int, default=1000, help="default: %(default)s")
    parser.add_argument("--runs", type=int, default=3, help="default: %(default)s")


def run(options: Namespace) -> None:
    rows = []
    with closing(Postgres()) as postgres:
        for store, server in {"SQLite": None, "PostgreSQL": postgres}.items():
            for script in SCRIPTS:
                runs = [
                    {way: _seconds(server, script, way, options.items) for way in STEPS}
                    for _ in range(options.runs)
                ]
                seconds = {way: median(run[way] for run in runs) for way in STEPS}
                cells = {way: f"{s:.2f} s, {s / seconds[OWN_KEYS]:.2f}x" for way, s in seconds.items()}
                rows.append({"Store": store, "Script": script, **cells})
    report.print_table(f"{options.items:,} items, {WORKERS} workers, whole command, median", rows)


def _seconds(server: Postgres | None, script: str, way: str, items: int) -> float:
    with temporary_workspace() as workspace:
        queue = TrivialQueue(workspace, {"GUIDA_DATABASE_URL": server.new_database()} if server else {})
        queue.declare(str(workspace.write(script, SCRIPTS[script].format(*STEPS[way]))), WORKERS)
        queue.fill(items)
        seconds = queue.guida("workers", "start", "--drain").seconds
        expected = dict.fromkeys(map(str, range(items)), 1) if way == OWN_KEYS else {"all": items}
        if queue.results("n") != expected:
            raise BenchmarkError(f"The count by {way} is wrong.")
    return seconds
