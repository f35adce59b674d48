"""One job from start to end, by the command line and by the Python API, in both script languages."""

import csv
import json
import logging
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import report
from benchmarks.measure import BenchmarkError, measure
from benchmarks.workspace import Workspace, temporary_workspace
from guida_cli import connect

SCRIPTS = {
    "row.py": """async def main(g):
    if g.input["number"].endswith("0"):
        return g.queue.reject("no such vendor")
    g.store.put("out", g.input["number"], g.input)
    g.queue.commit()
    return {"reference": "R" + g.input["number"]}
""",
    "row.js": """async function main() {
  if (g.input.number.endsWith("0")) return g.queue.reject("no such vendor");
  g.store.put("out", g.input.number, g.input);
  g.queue.commit();
  return { reference: "R" + g.input.number };
}
""",
}
LISTS = """[tasks.b.batch]
source = "rows.csv"
consumer = "{script}"
key = "number"
workers = 16

[dispatchers.d]
source = "rows.csv"
child = "{script}"
key = "number"
once = "ever"
block = 500
pause = "10ms"
rules = "manual"
"""
Step = tuple[str, Callable[[], object], object]
"""Its name, what does it, and what that must return."""


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 20_000], help="multiples of ten")


def run(options: Namespace) -> None:
    logging.disable()  # The API logs each rejection.
    for size in options.rows:
        rows: dict[str, dict[str, str]] = {}
        for interface, steps in {"Command": _commands, "Python API": _calls}.items():
            for script in SCRIPTS:
                with temporary_workspace() as workspace:
                    _prepare(workspace, script, size)
                    for step in steps(workspace, size):
                        rows.setdefault(step[0], {})[f"{interface}, {script}"] = f"{_seconds(*step):.2f}"
        columns = next(iter(rows.values()))
        table = [{"Step": name} | {one: row.get(one, "") for one in columns} for name, row in rows.items()]
        report.print_table(f"Seconds for {size:,} rows, a tenth of them rejected", table)


def _prepare(workspace: Workspace, script: str, size: int) -> None:
    workspace.write(script, SCRIPTS[script])
    pool = {"queue": "q", "script": script, "concurrency": 16, "throttle": 0}
    workspace.write_json("queues.json", {"pools": [pool]})
    workspace.write("schedules.toml", LISTS.format(script=script))
    lines = (f"INV-{n},Vendor {n % 97},{n}.50,2027-01-{n % 28 + 1:02}\n" for n in range(size))
    workspace.write("rows.csv", "number,vendor,amount,due\n" + "".join(lines))


def _seconds(name: str, step: Callable[[], object], expected: object) -> float:
    started = time.perf_counter()
    if (found := step()) != expected:
        raise BenchmarkError(f"{name} gave {found}, and not {expected}")
    return time.perf_counter() - started


def _commands(workspace: Workspace, size: int) -> Iterator[Step]:
    def guida(field: str, *arguments: object) -> object:
        # Rejections are meant, and make a command exit with 1.
        command = workspace.guida(*map(str, arguments), "--json")
        return json.loads(measure(command, exit_codes=(0, 1)).stdout)[field]

    def write(file: str, *arguments: str) -> bool:
        measure(workspace.guida(*arguments, "-o", workspace.path / file))
        return (workspace.path / file).exists()

    done, enqueue = size - size // 10, ("enqueue", "q", "--key", "number", "--file")
    yield "Enqueue", partial(guida, "added", *enqueue, workspace.path / "rows.csv"), size
    yield "Drain", partial(guida, "done", "workers", "start", "--drain"), done
    yield "Results", partial(write, "out.csv", "store", "export", "out"), True
    yield "Outcomes", partial(write, "sheet.csv", "outcomes", "q"), True
    yield "Outcomes as a workbook", partial(write, "sheet.xlsx", "outcomes", "q"), True
    yield "Mend", partial(guida, "mended", *enqueue, workspace.path / "sheet.csv", "--mend"), size - done
    yield "Batch", partial(guida, "succeeded", "batch", "run", "b"), done
    yield "Dispatch", partial(guida, "succeeded", "dispatch", "start", "d"), done
    yield "Find a key", lambda: bool(guida("events", "find", "INV-1")), True


def _calls(workspace: Workspace, size: int) -> Iterator[Step]:
    with (workspace.path / "rows.csv").open() as file:
        rows, done = list(csv.DictReader(file)), size - size // 10
    with connect(workspace.path) as ws:
        yield "Enqueue", lambda: ws.enqueue("q", rows, key="number").added, size
        yield "Drain", lambda: ws.drain("q").done, done
        yield "Results", lambda: len(list(ws.results("out"))), done
        yield "Outcomes", lambda: len(list(ws.outcomes("q"))), size
        yield "Mend", lambda: ws.enqueue("q", rows, key="number", mend=True).mended, size - done
        yield "Batch", lambda: ws.run_task("b").succeeded, done
        yield "Dispatch", lambda: list(ws.follow_dispatch(ws.start_dispatch("d").id))[-1].succeeded, done
        yield "Find a key", lambda: bool(ws.find("INV-1")), True
