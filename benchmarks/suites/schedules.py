"""How punctual and how idle the scheduler is with many tasks, and a batch's rate."""

import json
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from statistics import median

import psutil

from benchmarks import report
from benchmarks.measure import MEMORY_KIND, BenchmarkError, measure
from benchmarks.workspace import Workspace, temporary_workspace

PARTS = ("punctuality", "idle", "batch")
LEAD_SECONDS = 3

# Each notes the moment at which its own code began, beside the time that was planned.
CLOCKS = {
    "clock.py": """import time
async def main(g):
    g.log("late", time.time() - int(g.input["planned"]))
""",
    "clock.js": 'function main() { g.log("late", Date.now() / 1000 - Number(g.input.planned)); }',
}
CONSUMERS = {
    "async.py": "async def main(g):\n    pass\n",
    "plain.py": "def main(g):\n    pass\n",
    "consumer.js": "function main() {}",
}


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument("--tasks", type=int, default=1000, help="tasks declared (default: %(default)s)")
    parser.add_argument("--records", type=int, default=100_000, help="records a batch (default: %(default)s)")
    parser.add_argument(
        "--seconds", type=int, default=20, help="length of a timed run (default: %(default)s)"
    )


def run(options: Namespace) -> None:
    tasks, seconds = options.tasks, options.seconds
    if "punctuality" in options.only:
        cases = [("clock.py", tasks, seconds), ("clock.py", tasks, 1), ("clock.js", seconds, seconds)]
        rows = [_punctuality(tasks, *case) for case in cases]
        report.print_table(
            f"From the planned time to the script's first line, {tasks:,} tasks declared", rows
        )
    if "idle" in options.only:
        report.print_table("An idle scheduler", [_idle(tasks, seconds)])
    if "batch" in options.only:
        cases = [(consumer, options.records, workers) for consumer in CONSUMERS for workers in (1, 8)]
        rows = [_batch(*case) for case in [*cases, ("async.py", options.records * 10, 1)]]
        report.print_table("`batch run` on a CSV source, start and exit included", rows)


def _declare(workspace: Workspace, timings: list[str], script: str = "clock.py") -> None:
    workspace.write(script, CLOCKS[script])
    tables = (
        f'[tasks.t{number}]\nprocess = "{script}"\n{timing}\ninput = {{ planned = "${{planned(\'%s\')}}" }}\n'
        for number, timing in enumerate(timings)
    )
    workspace.write("schedules.toml", "\n".join(tables))


def _daily_at(instant: float) -> str:
    return f'daily = "{datetime.fromtimestamp(instant, UTC):%H:%M:%S}"\ntimezone = "UTC"'


def _much_later(count: int) -> list[str]:
    return [_daily_at(time.time() + 7200 + number * 30) for number in range(count)]


@contextmanager
def _scheduler(workspace: Workspace) -> Iterator[psutil.Process]:
    started = measure(workspace.guida("schedule", "start", "--detach", "--json"))
    process = psutil.Process(json.loads(started.stdout)["pid"])
    try:
        yield process
    finally:
        process.terminate()
        psutil.wait_procs([process], timeout=5)


def _punctuality(declared: int, script: str, due: int, seconds: int) -> dict[str, str]:
    report.progress(f"{due} runs of {script} over {seconds} s")
    with temporary_workspace() as workspace:
        first = int(time.time()) + LEAD_SECONDS
        timings = [_daily_at(first + number % seconds) for number in range(due)]
        _declare(workspace, timings + _much_later(declared - due), script)
        with _scheduler(workspace):
            time.sleep(first + seconds + 1 - time.time())
        [log] = (workspace.path / ".guida" / "logs").iterdir()
        late = sorted(float(line.split()[-1]) for line in log.read_text().splitlines() if ": late " in line)
    if len(late) != due:
        raise BenchmarkError(f"{len(late)} of {due} planned runs started")
    return {
        "Runs": f"{due:,} of {script}, {due // seconds:,} on each second",
        "Median ms": f"{median(late) * 1000:.0f}",
        "99% ms": f"{late[-(due // 100) - 1] * 1000:.0f}",
        "Worst ms": f"{late[-1] * 1000:.0f}",
        "Within 100 ms": f"{sum(seconds <= 0.1 for seconds in late) / due:.1%}",
    }


def _idle(tasks: int, seconds: int) -> dict[str, str]:
    with temporary_workspace() as workspace:
        _declare(workspace, _much_later(tasks))
        with _scheduler(workspace) as process:
            time.sleep(2)
            before = sum(process.cpu_times()[:2])
            time.sleep(seconds)
            used = sum(process.cpu_times()[:2]) - before
    return {"Tasks": f"{tasks:,}", "Share of a core": f"{used / seconds:.2%}"}


def _batch(consumer: str, records: int, workers: int) -> dict[str, str]:
    report.progress(f"{records} records of {consumer}, {workers} at a time")
    with temporary_workspace() as workspace:
        workspace.write(consumer, CONSUMERS[consumer])
        workspace.write(
            "list.csv", "number,email\n" + "".join(f"n{n},{n}@example.com\n" for n in range(records))
        )
        workspace.write(
            "schedules.toml",
            f'[tasks.b.batch]\nsource = "list.csv"\nconsumer = "{consumer}"\nworkers = {workers}\n'
            'map = { id = "number", to = "email" }\n',
        )
        measured = measure(workspace.guida("batch", "run", "b", "--json"), sample_every=0.5)
    if json.loads(measured.stdout)["succeeded"] != records:
        raise BenchmarkError(f"the batch reported {measured.stdout}")
    return {
        "Consumer": consumer,
        "Workers": str(workers),
        "Records": f"{records:,}",
        "A second": f"{records / measured.seconds:,.0f}",
        f"Peak {MEMORY_KIND} MB": f"{measured.peak_bytes / 2**20:.0f}",
    }
