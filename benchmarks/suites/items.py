"""Trivial items with a stored result, on SQLite with fsync: guida beside Huey. And how soon an item starts."""

from argparse import ArgumentParser, Namespace
from statistics import median

from benchmarks import report
from benchmarks.contenders.items import FOLDER
from benchmarks.measure import measure
from benchmarks.peers import python_peer
from benchmarks.trivial import TrivialQueue
from benchmarks.workspace import temporary_workspace

WORKERS = 32
SCRIPTS = {
    "Python, async def": "guida_script.py",
    "Python, def": "guida_blocking.py",
    "JavaScript": "guida_script.js",
}
HUEY_SETUPS = [(WORKERS, "thread"), (WORKERS, "process"), (1, "thread")]

LEGEND = """\
Every result is checked. guida's time is the whole `workers start --drain` command, and it also writes a task
for each item. Huey's runs from its consumer's start until its queue is empty."""


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--items", type=int, default=100_000, help="Huey gets a fifth (default: %(default)s)")


def run(options: Namespace) -> None:
    huey = python_peer("huey")
    report.print_text(LEGEND)
    rates = {}
    for workers, kind in HUEY_SETUPS:
        with temporary_workspace() as workspace:
            items = options.items // 5
            command = [huey.interpreter, FOLDER / "huey_queue.py", str(items), str(workers), kind]
            seconds = float(measure(command, cwd=workspace.path).stdout)
        rates[f"Huey {huey.version}, {workers} {kind} workers"] = items / seconds
    best, alike = max(rates.values()), max(list(rates.values())[:2])
    for label, script in SCRIPTS.items():
        with temporary_workspace() as workspace:
            queue = TrivialQueue(workspace)
            queue.declare(script, WORKERS)
            queue.fill(options.items)
            rates[f"guida, {label}"] = options.items / queue.guida("workers", "start", "--drain").seconds
            queue.check(options.items)
    rows = [
        {
            "Contender": name,
            "Items a second": f"{r:,.0f}",
            f"To Huey at {WORKERS}": f"{r / alike:.2f}x",
            "To its best": f"{r / best:.2f}x",
        }
        for name, r in rates.items()
    ]
    report.print_table(f"{options.items:,} items, {WORKERS} workers", rows)

    with temporary_workspace() as workspace:
        delays = TrivialQueue(workspace).pickup_seconds(50)
    report.print_text(
        f"From an enqueue in another process to the script's start in an idle pool, over {len(delays)} items: "
        f"median {median(delays) * 1000:.0f} ms, worst {delays[-1] * 1000:.0f} ms."
    )
