"""Short commands beside a bare typer program that prints one Rich table, and the restart after a crash."""

import sys
import time
from argparse import ArgumentParser, Namespace
from statistics import median

from benchmarks import report
from benchmarks.measure import measure
from benchmarks.trivial import TrivialQueue
from benchmarks.workspace import Workspace, temporary_workspace

_BARE = """
import typer
from rich.console import Console
from rich.table import Table

def main():
    table = Table("Queue", "State")
    table.add_row("items", "stopped")
    Console().print(table)

typer.run(main)
"""
_HANG_ONCE = """
import time
from pathlib import Path

async def main(g):
    if not Path("started").exists():
        Path("started").touch()
        await g.sleep(600_000)
    g.store.put("resumed", "at", time.time())
    g.queue.commit()
"""
_COMMANDS = ["--help", "enqueue items 1", "workers status", "schedule tick"]


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--runs", type=int, default=15, help="of each command (default: %(default)s)")


def run(options: Namespace) -> None:
    for items, tasks in (10, 3), (100_000, 1000):
        with temporary_workspace() as workspace:
            _prepare(workspace, items, tasks)
            commands = {"bare typer and Rich": [sys.executable, workspace.write("bare.py", _BARE)]}
            commands |= {f"`guida {words}`": workspace.guida(*words.split()) for words in _COMMANDS}
            # In turns, so that a busy moment of the machine falls on all alike.
            rounds = [[measure(one).seconds for one in commands.values()] for _ in range(options.runs)]
        times = [median(column) for column in zip(*rounds, strict=True)]
        rows = [
            {"Command": name, "Median": f"{seconds * 1000:.0f} ms", "Ratio": f"{seconds / times[0]:.2f}x"}
            for name, seconds in zip(commands, times, strict=True)
        ]
        report.print_table(f"With {items:,} items and {tasks:,} scheduled tasks", rows)
    with temporary_workspace() as workspace:
        seconds = _restart_seconds(workspace)
    report.print_text(f"After a SIGKILL, a new `workers start` resumes the orphaned item in {seconds:.2f} s.")


def _prepare(workspace: Workspace, items: int, tasks: int) -> None:
    queue = TrivialQueue(workspace)
    queue.declare("guida_script.py", 1)
    queue.fill(items)
    entries = (f'[tasks.t{n}]\ncommand = ["true"]\nevery = "{n + 100}h"\n' for n in range(tasks))
    workspace.write("schedules.toml", "".join(entries))
    queue.guida("schedule", "tick")


def _restart_seconds(workspace: Workspace) -> float:
    queue = TrivialQueue(workspace)
    queue.declare(str(workspace.write("hang.py", _HANG_ONCE)), 1)
    queue.fill(1)
    with queue.start() as pool:
        while pool.poll() is None and not (workspace.path / "started").exists():
            time.sleep(0.01)
        pool.kill()
    restarted = time.time()
    queue.guida("workers", "start", "--drain")
    return queue.results("resumed")["at"] - restarted
