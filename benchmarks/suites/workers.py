"""What `--processes` gains for a Python script that computes, and the memory of 200 JavaScript workers."""

import os
import time
from argparse import ArgumentParser, Namespace

import psutil

from benchmarks import report
from benchmarks.measure import BenchmarkError, bytes_in_use
from benchmarks.trivial import TrivialQueue
from benchmarks.workspace import temporary_workspace

MANY = 200
IDLE_SECONDS = 12
_COMPUTES = """
async def main(g):
    sum(n * n for n in range(100_000))
    g.store.put("results", g.input["n"], {"double": 2 * g.input["n"]})
    g.queue.commit()
"""
_WAITS = """
async function main() {
  BEFORE;
  await new Promise((resolve) => setTimeout(resolve, 10000));
  g.store.put("results", g.input.n, { double: 2 * g.input.n });
  g.queue.commit();
}
"""
_BEFORE_THE_WAIT = {
    "Waits": "",
    "Does what cannot be repeated, then waits": 'g.workspace.writeFile("log.txt", "x", { append: true })',
    "Needs its own process, then waits": 'require("fs").existsSync("log.txt")',
}


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--items", type=int, default=2000, help="that compute (default: %(default)s)")


def run(options: Namespace) -> None:
    rates = {processes: _rate(options.items, processes) for processes in sorted({1, os.cpu_count() or 1})}
    rows = [
        {"Processes": str(n), "Items a second": f"{rate:,.0f}", "Ratio": f"{rate / rates[1]:.2f}x"}
        for n, rate in rates.items()
    ]
    report.print_table("A Python script that computes, whole command", rows)
    rows = []
    for label, before in _BEFORE_THE_WAIT.items():
        busy, idle = _memory(before)
        rows.append(
            {"Each item": label, "All in an item": f"{busy / 1e6:,.0f}", "Idle": f"{idle / 1e6:,.0f}"}
        )
    report.print_table(
        f"MB of {MANY} JavaScript workers, with guida's own. Idle is {IDLE_SECONDS} s later", rows
    )


def _rate(items: int, processes: int) -> float:
    with temporary_workspace() as workspace:
        queue = TrivialQueue(workspace)
        queue.declare(str(workspace.write("computes.py", _COMPUTES)), 4 * processes)
        queue.fill(items)
        seconds = queue.guida("workers", "start", "--drain", "--processes", str(processes)).seconds
        queue.check(items)
    return items / seconds


def _memory(before_the_wait: str) -> tuple[int, int]:
    with temporary_workspace() as workspace:
        queue = TrivialQueue(workspace)
        queue.declare(str(workspace.write("waits.js", _WAITS.replace("BEFORE", before_the_wait))), MANY)
        queue.fill(MANY)
        with queue.start() as pool:
            try:
                root, peak = psutil.Process(pool.pid), 0
                while len(queue.results("results")) < MANY:
                    if pool.poll() is not None:
                        raise BenchmarkError(f"guida exited with {pool.returncode}.")
                    peak = max(peak, _bytes_of(root))
                time.sleep(IDLE_SECONDS)
                idle = _bytes_of(root)
            finally:
                pool.terminate()
        queue.check(MANY)
    return peak, idle


def _bytes_of(root: psutil.Process) -> int:
    return sum(map(bytes_in_use, [root, *root.children(recursive=True)]))
